import assert from "node:assert/strict";
import { test } from "node:test";
import { InFlightRun } from "../connection/in-flight-run.ts";
import { BatchTiming } from "./batch-timing.ts";

/** Connections whose last runs finished at 0 and which sent again at `nextAt`, in a batch that has now been answered. */
function answered(count, nextAt) {
  const due = { signal: Promise.withResolvers() };
  const timing = new BatchTiming(() => due.signal.resolve());
  const runs = Array.from({ length: count }, () => new InFlightRun());
  for (const run of runs) timing.onFinished(run, 0);
  for (const run of runs) timing.onReady(run, nextAt);
  timing.onSent(1, true, nextAt);
  timing.onAnswered(1);
  for (const run of runs) timing.onFinished(run, nextAt + 1);
  due.signal = Promise.withResolvers();
  return { timing, runs, due: due.signal.promise };
}

test("a batch waits for the answer to the one before", () => {
  const timing = new BatchTiming(() => {});
  timing.onReady(new InFlightRun(), 0);
  assert.equal(timing.holds(1, 0), false);
  timing.onSent(1, true, 0);
  timing.onReady(new InFlightRun(), 0);
  assert.equal(timing.holds(1, 0), true);
  timing.onAnswered(1);
  assert.equal(timing.holds(1, 0), false);
});

test("a batch waits longer, but at most 20 ms, if the one before was queued behind others", (t) => {
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const timing = new BatchTiming(() => {});
  timing.onSent(1, true, 0);
  timing.onQueuedBehind();
  timing.onReady(new InFlightRun(), 0);
  t.mock.timers.tick(19);
  assert.equal(timing.holds(1, 19), true);
  t.mock.timers.tick(1);
  assert.equal(timing.holds(1, 20), false);
});

test("connections that come straight back travel together, and the last of them is not kept waiting", () => {
  const { timing, runs } = answered(3, 0.5);
  const held = runs.map((run, at) => {
    timing.onReady(run, 2);
    return timing.holds(at + 1, 2);
  });
  assert.deepEqual(held, [true, true, false]);
});

test("a batch does not wait for a connection that was slow to send again", () => {
  const { timing, runs } = answered(2, 50);
  timing.onReady(runs[0], 52);
  assert.equal(timing.holds(1, 52), false);
});

test("the wait for a connection that does not come back ends by itself", async (t) => {
  const keepAlive = setInterval(() => {}, 1000);
  t.after(() => clearInterval(keepAlive));
  const { timing, runs, due } = answered(2, 0.5);
  timing.onReady(runs[0], 2);
  assert.equal(timing.holds(1, 2), true);
  await due;
  assert.equal(timing.holds(1, 2), false);
});

test("batches of long-silent connections are spaced, unless the gateway is idle or a recently active connection joins", async () => {
  const report = (timing, at) => timing.onReady(Object.assign(new InFlightRun(), { finishedAt: 0 }), at);
  const idle = answered(1, 10_000);
  report(idle.timing, 10_050);
  assert.equal(idle.timing.holds(1, 10_050), false);

  const busy = answered(1, 10_000);
  report(busy.timing, 10_002);
  assert.equal(busy.timing.holds(1, 10_002), true);
  await busy.due;
  assert.equal(busy.timing.holds(1, 10_002), false);

  const mixed = answered(1, 10_000);
  report(mixed.timing, 10_002);
  mixed.timing.onReady(mixed.runs[0], 10_002);
  assert.equal(mixed.timing.holds(2, 10_002), false);
});
