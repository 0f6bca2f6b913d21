import assert from "node:assert/strict";
import { test } from "node:test";
import { Gathering } from "./gathering.ts";

test("a batch waits only behind more than 16 unanswered batches, and for at most 100 ms", (t) => {
  t.mock.method(performance, "now", () => 0);
  const gathering = new Gathering();
  const send = (count, isLineEmpty = true) => Array.from({ length: count }, () => gathering.onSent(isLineEmpty));
  const seen = [16, 10, 1000].map((count) => send(count) && gathering.leftMs);
  assert.deepEqual(seen, [0, 10, 100]);
  send(1, false);
  assert.equal(gathering.leftMs, 0);
  gathering.onAnswered(send(1)[0]);
  assert.equal(gathering.leftMs, 0);
});
