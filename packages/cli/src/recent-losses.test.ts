import assert from "node:assert/strict";
import { test } from "node:test";
import { LOSS_WINDOW_MS } from "@halfsync/status";
import { RecentLosses } from "./recent-losses.ts";

const logins = (lost, passed) => [{ protocol: "web", stage: "login", lost, passed, senders: lost }];

test("losses count from the start, and leave with the window", () => {
  const recent = new RecentLosses();
  assert.deepEqual(recent.update(logins(7, 1), 2000), logins(7, 1));
  assert.deepEqual(recent.update(logins(9, 1), LOSS_WINDOW_MS), logins(9, 1));
  assert.deepEqual(recent.update(logins(9, 5), LOSS_WINDOW_MS + 2000), logins(2, 4));
  assert.deepEqual(recent.update(logins(9, 5), 2 * LOSS_WINDOW_MS + 2000), []);
});
