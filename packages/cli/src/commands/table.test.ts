import assert from "node:assert/strict";
import { test } from "node:test";
import { table } from "./table.ts";

test("text is set to the left, and numbers to the right", () => {
  const rows = [
    ["a", 12_345, "x"],
    ["longer", 6, ""],
  ];
  assert.equal(table(["NAME", "N", "NOTE"], rows), "NAME         N  NOTE\na       12,345  x\nlonger       6");
});

test("a cell cannot start a row or move the cursor", () => {
  assert.equal(table(["USER"], [["a\n\x1b[2J\x9b"]]), "USER\na\\x0a\\x1b[2J\\x9b");
});
