import assert from "node:assert/strict";
import { test } from "node:test";
import { jsonable } from "./jsonable.ts";

test("nothing that state can hold is lost or refused on its way to JSON", () => {
  const shared = { n: 1 };
  const value = {
    bytes: Buffer.from("xhi").subarray(1),
    buffer: Uint8Array.of(1).buffer,
    map: new Map([[1, new Set(["a"])]]),
    odd: [2n ** 64n, Number.NaN, undefined, /a/g, new RangeError("far"), new Date(0)],
    twice: [shared, shared],
  };
  value.self = value;
  assert.deepEqual(JSON.parse(JSON.stringify(jsonable(value))), {
    bytes: { base64: "aGk=" },
    buffer: { base64: "AQ==" },
    map: [[1, ["a"]]],
    odd: ["18446744073709551616", "NaN", null, "/a/g", "RangeError: far", "1970-01-01T00:00:00.000Z"],
    twice: [{ n: 1 }, { n: 1 }],
    self: "[Circular]",
  });
});
