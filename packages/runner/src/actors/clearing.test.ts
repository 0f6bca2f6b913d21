import assert from "node:assert/strict";
import { test } from "node:test";
import { clearingFor } from "./clearing.ts";

test("a clearing takes the posts up to its mark, and those from before the broker's clock was set back", () => {
  const actor = { record: { clearing: { fate: "park", upTo: 1000 } }, tools: { now: () => 2000 } };
  const isTaken = (at) => clearingFor(actor, { kind: "post" }, at) !== undefined;
  assert.deepEqual([1000, 1001, 2000, 3000].map(isTaken), [true, false, false, true]);
});
