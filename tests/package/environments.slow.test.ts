import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import manifest from "../../package.json" with { type: "json" };
import { scratchFolder } from "../harness/folders.ts";
import { needs } from "../harness/needs.ts";
import { freshClone, gitInstallArguments, run, seedLock } from "./user.ts";

test("the manual's first command works under npm 12", needs("git", "npm-12"), async (t) => {
  const folder = scratchFolder(t, { "package.json": "{}" });
  seedLock(folder);
  await run(folder, "npm-12", "install", ...gitInstallArguments(await freshClone(t)));
  assert.equal(await run(folder, "npm-12", "exec", "--no", "--", "halfsync", "--version"), manifest.version);
});

test("a clone with core.autocrlf=true has scripts that run", needs("git"), async (t) => {
  const clone = scratchFolder(t);
  await run(clone, "git", "clone", "--config", "core.autocrlf=true", await freshClone(t), ".");
  assert.doesNotMatch(await run(clone, "git", "ls-files", "--eol"), /w\/crlf/);
  assert.doesNotMatch(readFileSync(join(clone, "scripts/setup.sh"), "utf8"), /\r/);
  await run(clone, "sh", "-n", "scripts/setup.sh");
});
