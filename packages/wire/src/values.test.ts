import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";
import { deserialize, serialize } from "node:v8";
import * as fc from "fast-check";
import { decodeValue, encodeValue } from "./values.ts";

const SEEDED = { seed: 20270102, numRuns: 1000 };
const SHOW_ALL = { depth: Infinity, maxArrayLength: Infinity };
const key = fc.oneof(fc.string(), fc.constantFrom("__proto__", "toString", "7", "é", "€"));
const rareKinds = { withMap: true, withDate: true, withBigInt: true, withSparseArray: true, withTypedArray: false };
const values = fc.oneof(fc.anything({ key, maxKeys: 4 }), fc.anything({ key, maxKeys: 4, ...rareKinds }));

function assertRoundTrips(value) {
  const expected = structuredClone(value);
  for (const [encode, decode] of [
    [encodeValue, decodeValue],
    [encodeValue, deserialize],
    [serialize, decodeValue],
  ]) {
    const actual = decode(encode(value));
    // Unlike a deep comparison, this sees the order of keys.
    assert.equal(inspect(actual, SHOW_ALL), inspect(expected, SHOW_ALL));
  }
}

test("V8 reads what encodeValue writes, and decodeValue reads what V8 writes", () => {
  fc.assert(fc.property(values, assertRoundTrips), SEEDED);
});

test("the edge cases of numbers, strings and arrays come back as they were", () => {
  const numbers = [-0, Number.NaN, 2 ** 31 - 1, 2 ** 31, -(2 ** 31), -(2 ** 31) - 1, 63, 64, -65, 0.5];
  const texts = [127, 128, 253, 254, 255, 5000].map((length) => "ÿ".repeat(length));
  const holeAndName = Object.assign(new Array(2), { 0: 1, name: 2 });
  const deep = Array.from({ length: 300 }).reduce((inner) => [inner], 1);
  for (const value of [...numbers, ...texts, "\ud800", holeAndName, deep]) assertRoundTrips(value);
});

test("an object that occurs twice is still one object", () => {
  const shared = { count: 1 };
  const [first, second] = decodeValue(encodeValue([shared, shared]));
  assert.equal(first, second);
});

test("a blob that is cut short is an error", () => {
  const blob = encodeValue({ name: "text", list: [1.5, 300] });
  for (let length = 0; length < blob.length; length++) assert.throws(() => decodeValue(blob.subarray(0, length)));
});
