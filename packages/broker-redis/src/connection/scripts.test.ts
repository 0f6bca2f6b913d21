import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { luaUrl } from "../lua-url.ts";
import { SOURCES } from "./scripts.ts";

// Lua would take a misspelt one for an optional parameter that was left out.
test("each script uses only the parameters that it declares", () => {
  for (const [name, { parameters }] of SOURCES) {
    const declared = parameters.read("args", name);
    for (const [, used] of readFileSync(luaUrl(name), "utf8").matchAll(/\bargs\.(\w+)/g)) {
      assert.match(declared, new RegExp(`\\.${used} =`), `${name} uses args.${used}`);
    }
  }
});
