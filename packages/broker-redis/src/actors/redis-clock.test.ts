import assert from "node:assert/strict";
import { test } from "node:test";
import { RedisClock } from "./redis-clock.ts";

/**
 * Returns a function that takes one reading of a Redis whose clock is `leadMs` ahead, and gives the estimated offset.
 * The call takes `beforeMs` to reach Redis, and its answer is read `afterMs` later.
 */
function mockReadings(t) {
  let elapsed = 0;
  t.mock.method(performance, "now", () => elapsed);
  t.mock.method(Date, "now", () => 1_000_000 + elapsed);
  const clock = new RedisClock();
  return (leadMs, beforeMs, afterMs) => {
    const askedAt = elapsed;
    const reading = 1_000_000 + askedAt + beforeMs + leadMs;
    elapsed += beforeMs + afterMs;
    return clock.offsetAfter(reading, askedAt);
  };
}

test("an answer that is read late does not set Redis's clock back", (t) => {
  const read = mockReadings(t);
  assert.equal(read(0, 100, 1500), 0);
  assert.equal(read(60_000, 100, 0), 60_000);
  assert.equal(read(60_000, 100, 1500), 60_000);
});

test("a Redis whose clock is set back is followed, to within the time of the quickest call", (t) => {
  const read = mockReadings(t);
  assert.equal(read(-60_000, 250, 0), -60_000 + 251);
  assert.equal(read(-60_000, 0, 0), -60_000 + 1);
  assert.equal(read(-60_000, 250, 0), -60_000 + 1);
});
