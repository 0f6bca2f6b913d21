import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { globSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { ROOT, scratchFolder } from "../harness/folders.ts";

const read = (path) => readFileSync(join(ROOT, path), "utf8");

/**
 * Each `ts` block of a page as a module, padded so that the compiler's line numbers are the page's.
 * A block that imports `./app.ts` gets the last app above it on the page, or else the one that `halfsync init` writes.
 */
function modulesOf(page, markdown) {
  const modules = {};
  let app = read("packages/cli/src/init/template/app.ts");
  for (const { index, groups } of markdown.matchAll(/^ *```(?:ts|typescript)\b.*\n(?<code>[\s\S]*?)^ *```/gm)) {
    const line = markdown.slice(0, index).split("\n").length;
    modules[`${page}/${line}/block.ts`] = "\n".repeat(line) + groups.code;
    modules[`${page}/${line}/app.ts`] = app;
    if (groups.code.includes("export default defineApp")) app = groups.code;
  }
  return modules;
}

function typeErrors(t, modules) {
  const tsconfig = {
    extends: join(ROOT, "tsconfig.json"),
    compilerOptions: { noUnusedLocals: false, noUnusedParameters: false },
    include: ["**/block.ts", join(ROOT, "*/*/src/**/*.d.ts")],
  };
  const folder = scratchFolder(t, {
    ...modules,
    "package.json": JSON.stringify({ type: "module" }),
    "tsconfig.json": JSON.stringify(tsconfig),
  });
  symlinkSync(join(ROOT, "node_modules"), join(folder, "node_modules"));
  const { stdout, stderr } = spawnSync(join(ROOT, "node_modules/.bin/tsc"), { cwd: folder, encoding: "utf8" });
  return stdout + stderr;
}

test("every TypeScript block in the README and the manual type-checks", (t) => {
  const pages = globSync(["README.md", "docs/**/*.md"], { cwd: ROOT });
  assert.equal(typeErrors(t, Object.assign({}, ...pages.map((page) => modulesOf(page, read(page))))), "");
});

test("a wrong block is reported at its line of the page", (t) => {
  const page = ["# Title", "```ts", 'import { lines } from "halfsync";', "lines().encode(7);", "```"].join("\n");
  assert.match(typeErrors(t, modulesOf("page.md", page)), /^page\.md\/2\/block\.ts\(4,\d+\): error/);
});
