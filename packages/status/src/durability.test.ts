import assert from "node:assert/strict";
import { test } from "node:test";
import { durabilityFindings } from "./durability.ts";

function findingsOf(fields, connected = 0, inStep = connected, expected = connected) {
  const replicas = { connected, inStep, expected, key: "{halfsync}:replicas" };
  return [
    ...durabilityFindings({ hasAppendOnlyFile: true, isWaitDenied: false, isWaived: false, replicas, ...fields }),
  ];
}
const codesOf = (...facts) => findingsOf(...facts).map(({ code }) => code);

test("an append-only file, a replica or durable=false is enough", () => {
  assert.deepEqual(codesOf({}), []);
  assert.deepEqual(codesOf({ hasAppendOnlyFile: false }, 1), []);
  assert.deepEqual(codesOf({ hasAppendOnlyFile: false, isWaived: true }), []);
  assert.deepEqual(codesOf({ hasAppendOnlyFile: false }), ["redis-not-durable"]);
});

test("a replica that is missing or behind suspends the promise, and so does a denied WAIT", () => {
  const [{ problem, advice }] = findingsOf({}, 2, 1, 3);
  assert.match(problem, /^Of Redis's 3 replicas, 2 are missing or behind\..*suspended/);
  assert.match(advice, /delete the key \{halfsync\}:replicas/);
  assert.deepEqual(codesOf({}, 0, 0, 1), ["replica-missing"]);
  assert.deepEqual(codesOf({ isWaitDenied: true }, 1), ["wait-denied"]);
});
