import assert from "node:assert/strict";
import { test } from "node:test";
import { BatchSizer } from "./batch-sizer.ts";

/** Runs full batches of callbacks that each take `ms`, and returns the size that batches have come to. */
function sizeAfter(sizer, batches, ms) {
  for (let batch = 0; batch < batches; batch++) {
    const units = Math.min(sizer.unitsPerBatch, 1000);
    sizer.observe(units * ms, units);
  }
  return sizer.unitsPerBatch;
}

test("batches shrink at once when callbacks turn slow, and grow back when they are quick again", () => {
  const sizer = new BatchSizer();
  assert.ok(sizeAfter(sizer, 20, 0.001) > 5000);
  assert.equal(sizeAfter(sizer, 1, 10), 1);
  assert.ok(sizeAfter(sizer, 30, 0.001) > 1000);
});

test("one long pause, such as a first callback's compilation, is soon forgotten", () => {
  const sizer = new BatchSizer();
  sizer.observe(50, 1);
  assert.ok(sizeAfter(sizer, 15, 0.001) > 256);
});
