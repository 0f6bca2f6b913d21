import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { addHops, addUsage, canPass, emptyUsage, heldBy, largestItem, roomIn, SHARES } from "./shares.ts";

const holds = (...args) => fc.assert(fc.property(...args), { seed: 1, numRuns: 300 });
const capacities = fc.integer({ min: 2 ** 24, max: 2 ** 31 });
const shares = fc.constantFrom(...Object.keys(emptyUsage().held));

function takeAll(usage, share, protocol, size) {
  const bytes = Math.max(0, Math.floor(roomIn(usage, share, protocol, size)));
  addUsage(usage, share, protocol, bytes);
  if (share === "posts") addHops(usage, protocol, 0, bytes);
}

test("however protocols take the room that they are given, no share overflows by much, and a reserve is left", async () => {
  const taking = fc.tuple(shares, fc.constantFrom("a", "b", "c"), fc.constantFrom("small", "large"));
  await holds(capacities, fc.array(taking, { maxLength: 60, size: "max" }), (capacity, takings) => {
    const usage = emptyUsage(capacity);
    for (const each of takings) takeAll(usage, ...each);
    for (const [share, held] of Object.entries(usage.held)) {
      assert.ok(Object.values(held).reduce((a, b) => a + b, 0) <= 1.1 * capacity * SHARES[share]);
    }
    assert.ok(usage.used < capacity * 0.9);
  });
});

test("a protocol that is refused large additions leaves room for its small ones, and for other protocols", async () => {
  await holds(capacities, shares, (capacity, share) => {
    const usage = emptyUsage(capacity);
    takeAll(usage, share, "greedy", "large");
    assert.ok(roomIn(usage, share, "greedy", "large") < 1);
    assert.ok(roomIn(usage, share, "greedy", "small") > 1000 && roomIn(usage, share, "other", "large") > 1000);
  });
});

test("protocols that compete converge on equal parts, though one came first", () => {
  const usage = emptyUsage();
  const held = (protocol) => heldBy(usage, "queued", protocol);
  for (let round = 0; round < 200; round++) {
    for (const protocol of ["first", "second"]) {
      addUsage(usage, "queued", protocol, -held(protocol) / 10);
      takeAll(usage, "queued", protocol, "large");
    }
  }
  assert.ok(Math.abs(held("first") / held("second") - 1) < 0.01);
});

test("as others fill the memory, large additions stop first, then small ones and an empty queue, and last closes", () => {
  const usage = emptyUsage();
  addUsage(usage, "queued", "busy", 1);
  const stopsAt = (protocol, size) =>
    [...Array(100).keys()].find(
      (percent) => roomIn({ ...usage, used: (usage.capacity * percent) / 100 }, "queued", protocol, size) <= 0,
    );
  const [large, closing, small] = ["large", "closing", "small"].map((size) => stopsAt("busy", size));
  assert.ok(large < small && small <= stopsAt("idle", "large") && small < closing && closing < 100);
});

test("the last resort can queue its runs, however far those that wait for its close have overdrawn the share", () => {
  const usage = emptyUsage();
  addUsage(usage, "queued", "hoarding", 2 * SHARES.queued * usage.capacity);
  assert.ok(
    roomIn(usage, "queued", "hoarding", "closing") < 0 && roomIn(usage, "queued", "hoarding", "lastResort") > 0,
  );
});

test("the largest item can pass an empty broker, and not one that is half full", async () => {
  await holds(capacities, (capacity) => {
    const usage = emptyUsage(capacity);
    assert.ok(canPass(usage, largestItem(usage)) && !canPass({ ...usage, used: capacity / 2 }, largestItem(usage)));
  });
});

test("a protocol may have the name of a property of every object, and never holds less than nothing", () => {
  const usage = emptyUsage();
  const held = [0, 5, -9].map((bytes) => {
    addUsage(usage, "state", "constructor", bytes);
    return heldBy(usage, "state", "constructor");
  });
  assert.deepEqual(held, [0, 5, 0]);
});
