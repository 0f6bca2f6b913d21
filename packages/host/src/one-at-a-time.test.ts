import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as nextTurn } from "node:timers/promises";
import { CallQueue, oneAtATime } from "./one-at-a-time.ts";

/** Work that lasts until the test ends it. */
function heldWork() {
  const calls = [];
  const work = (items) => {
    calls.push({ items, ...Promise.withResolvers() });
    return calls.at(-1).promise;
  };
  return { calls, work, sent: () => calls.map(({ items }) => items) };
}

test("callers share the work that is under way, and its failure, after which it can start again", async () => {
  const { calls, work } = heldWork();
  const start = oneAtATime(work);
  const callers = [start(), start()];
  assert.equal(calls.length, 1);
  calls[0].reject(new Error("away"));
  for (const caller of callers) await assert.rejects(caller, /away/);
  void start();
  assert.equal(calls.length, 2);
});

test("a turn's items share a call, and the rest wait in order for its answer", async () => {
  const { calls, work, sent } = heldWork();
  const queue = new CallQueue(work, 2);
  for (const item of "abc") queue.add(item);
  await nextTurn();
  queue.add("d");
  const flushed = queue.flushed().then(sent);
  await nextTurn();
  assert.deepEqual(sent(), [["a", "b"]]);
  calls[0].resolve();
  await nextTurn();
  queue.add("e");
  assert.deepEqual(queue.clear(), ["e"]);
  calls[1].resolve();
  assert.deepEqual(await flushed, [
    ["a", "b"],
    ["c", "d"],
  ]);
});

test("an item is sent however soon after the last answer it is added", async () => {
  for (let steps = 0; steps < 8; steps++) {
    const { calls, work, sent } = heldWork();
    const queue = new CallQueue(work, 10);
    queue.add("first");
    await nextTurn();
    calls[0].resolve();
    for (let step = 0; step < steps; step++) await undefined;
    queue.add("second");
    for (let turn = 0; turn < 2; turn++) await nextTurn();
    assert.deepEqual(sent(), [["first"], ["second"]], `after ${steps} microtasks`);
  }
});
