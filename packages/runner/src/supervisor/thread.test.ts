import assert from "node:assert/strict";
import { test } from "node:test";
import { RunnerStats } from "./stats.ts";
import { CallbackThread } from "./thread.ts";
import { WaitingCommits } from "./waiting-commits.ts";

test("the time that an app takes to load counts as neither blocked nor stuck", (t) => {
  t.mock.timers.enable({ apis: ["setInterval"] });
  const terminate = t.mock.fn();
  let listener;
  const spawn = (_cells, given) => {
    listener = given;
    return { post() {}, terminate };
  };
  const thread = new CallbackThread(spawn, new WaitingCommits(), new RunnerStats(), console, () => {});

  t.mock.timers.tick(60_000);
  listener.onMessage({ type: "started", timeouts: { echo: 1000 }, otherQueues: [], completionTimeoutMs: 1000 });
  t.mock.timers.tick(50);
  assert.deepEqual([thread.blockedMs, thread.demand === "any", terminate.mock.callCount()], [0, true, 0]);

  t.mock.timers.tick(1500);
  assert.ok(thread.blockedMs >= 1500 && terminate.mock.callCount() > 0);
});
