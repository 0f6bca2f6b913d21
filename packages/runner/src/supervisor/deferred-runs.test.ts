import assert from "node:assert/strict";
import { test } from "node:test";
import { DeferredRuns } from "./deferred-runs.ts";

test("runs count until they are due, and then only while no worker has taken them", async () => {
  const deferred = new DeferredRuns();
  let isWaiting = true;
  deferred.add({ runs: 1, waitMs: 60_000 }, () => assert.fail("it is not due"));
  deferred.add({ runs: 10, waitMs: 0 }, async () => isWaiting);
  deferred.add({ runs: 100, waitMs: 0 });
  assert.equal(await deferred.count(), 11);
  isWaiting = false;
  assert.equal(await deferred.count(), 1);
});

test("a broker that does not answer leaves the count as it was", async () => {
  const deferred = new DeferredRuns();
  deferred.add({ runs: 3, waitMs: 0 }, () => new Promise(() => {}));
  assert.equal(await deferred.count(), 3);
});
