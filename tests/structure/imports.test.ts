// Biome enforces the import rules on the source. These tests show that its configuration catches each breach.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { copyFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { ROOT, scratchFolder } from "../harness/folders.ts";

function breachedRules(t, files) {
  const folder = scratchFolder(t, files);
  copyFileSync(join(ROOT, "biome.json"), join(folder, "biome.json"));
  const { stdout } = spawnSync(
    join(ROOT, "node_modules/.bin/biome"),
    ["lint", "--reporter=json", "--vcs-enabled=false"],
    { cwd: folder },
  );
  return JSON.parse(stdout).diagnostics.map(({ category }) => category.split("/").at(-1));
}

const services = readdirSync(join(ROOT, "services"));
const importsOfServices = services.map((name) => `import "@halfsync/${name}";`).join("\n");
const oneForEach = services.map(() => "noRestrictedImports");

test("a package may not import a service", (t) => {
  assert.deepEqual(breachedRules(t, { "packages/runner/src/a.ts": importsOfServices }), oneForEach);
});

test("a service may not import a service", (t) => {
  assert.deepEqual(breachedRules(t, { "services/lf/src/a.ts": importsOfServices }), oneForEach);
});

test("neither a relative path nor the command's package is a way round", (t) => {
  const files = {
    "services/lf/src/a.ts": 'import "../../worker/src/index.ts";',
    "packages/runner/src/a.ts": 'import "../../../services/worker/src/index.ts";',
    "packages/host/src/a.ts": 'import "@halfsync/cli";',
  };
  assert.deepEqual(breachedRules(t, files), Array(3).fill("noRestrictedImports"));
});

test("the command may import every service", (t) => {
  assert.deepEqual(breachedRules(t, { "packages/cli/src/a.ts": importsOfServices }), []);
});

test("files may not import each other in a cycle", (t) => {
  const files = { "packages/host/src/a.ts": 'import "./b.ts";', "packages/host/src/b.ts": 'import "./a.ts";' };
  assert.deepEqual(breachedRules(t, files), ["noImportCycles", "noImportCycles"]);
});
