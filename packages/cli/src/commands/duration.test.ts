import assert from "node:assert/strict";
import { test } from "node:test";
import { parseDuration } from "./duration.ts";

const parse = (text) => parseDuration("--over", text);

test("a duration is one or more numbers with units", () => {
  assert.deepEqual(["0s", "250ms", "1.5s", "1h30m", "24d"].map(parse), [0, 250, 1500, 5_400_000, 2_073_600_000]);
});

test("a duration that is malformed, negative or too long is refused", () => {
  for (const text of ["", "60", "-1s", "1 h", "1hour", "1h30", "25d"]) {
    assert.throws(() => parse(text), { code: "HS_BAD_SETTING", message: /^--over takes a time/ }, text);
  }
});
