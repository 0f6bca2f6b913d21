import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { snapshot } from "./snapshot.ts";

test("a snapshot equals what structuredClone makes", async () => {
  const kinds = { withBigInt: true, withMap: true, withSet: true, withTypedArray: true, withSparseArray: true };
  const copiesAlike = (value) => assert.deepEqual(snapshot(value, "state"), structuredClone(value));
  await fc.assert(fc.property(fc.anything({ ...kinds, withNullPrototype: true }), copiesAlike), {
    seed: 1,
    numRuns: 500,
  });
  for (const value of [new Date(5), /a/g, /(?<x>a)/.exec("a"), JSON.parse('{"__proto__":{"a":1}}')]) copiesAlike(value);
});

test("a snapshot shares nothing mutable with its original, and keeps shared references shared", () => {
  const inner = { bytes: Buffer.from("a"), list: [1] };
  const copy = snapshot({ a: inner, b: new Map([["k", inner]]) }, "state");
  inner.bytes.fill("b");
  inner.list.push(2);
  assert.deepEqual(copy.a, { bytes: Buffer.from("a"), list: [1] });
  assert.equal(copy.b.get("k"), copy.a);
});

test("a value that a snapshot would lose is refused, with its path", () => {
  class Cart {}
  class Cache extends Map {}
  for (const [value, message] of [
    [{ a: [{ cart: new Cart() }] }, /^state\.a\.0\.cart is an instance of Cart/],
    [new Map([[1, () => {}]]), /^state\.<value> is a function/],
    [{ cache: new Cache() }, /instance of Cache/],
    [{ [Symbol("hidden")]: 1 }, /symbol for a key/],
    [{ later: Promise.resolve() }, /instance of Promise/],
  ]) {
    assert.throws(() => snapshot(value, "state"), { code: "HS_BAD_STATE", message });
  }
});
