import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { chmodSync, cpSync, symlinkSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { ROOT, scratchFolder } from "../harness/folders.ts";
import { which } from "../harness/needs.ts";

const GOOD_NODE = `exec "${process.execPath}" "$@"`;
const NPM = 'echo "npm $1" >&2; mkdir -p node_modules; : >node_modules/.package-lock.json';

/** A fresh clone on a machine whose only programs, beside the shell's tools, are these shell scripts. */
function cloneOn(t, programs) {
  const scripts = Object.entries(programs).map(([name, body]) => [`bin/${name}`, `#!/bin/sh\n${body}\n`]);
  const folder = scratchFolder(t, { "package-lock.json": "", ...Object.fromEntries(scripts) });
  for (const [path] of scripts) chmodSync(join(folder, path), 0o755);
  for (const tool of ["sh", "dirname", "grep", "mkdir", "echo"]) symlinkSync(which(tool), join(folder, "bin", tool));
  cpSync(join(ROOT, "scripts"), join(folder, "scripts"), { recursive: true });
  const options = { cwd: folder, env: { PATH: join(folder, "bin") }, encoding: "utf8" };
  return { folder, setup: (...args) => spawnSync("sh", ["scripts/setup.sh", ...args], options) };
}

test("a good Node with no Redis is enough for a command that needs none", (t) => {
  const { setup } = cloneOn(t, { node: GOOD_NODE, npm: NPM });
  assert.partialDeepStrictEqual(setup("echo", "two  words"), { status: 0, stdout: "two  words\n" });
});

test("packages are installed at first, and again only when the lock has changed", (t) => {
  const { folder, setup } = cloneOn(t, { node: GOOD_NODE, npm: NPM });
  assert.equal(setup().stderr, "npm ci\n");
  assert.equal(setup().stderr, "");
  utimesSync(join(folder, "node_modules/.package-lock.json"), 0, 0);
  assert.equal(setup().stderr, "npm ci\n");
});

test("with an old Node and no micromamba, it says what to install", (t) => {
  const { status, stderr } = cloneOn(t, { node: "exit 1" }).setup("echo");
  assert.equal(status, 1);
  assert.match(stderr, /needs Node\.js 24/);
});

test("Redis 7 will do, and Redis 6 will not", (t) => {
  const withRedis = (version) =>
    cloneOn(t, { node: GOOD_NODE, npm: NPM, "redis-server": `echo Redis server v=${version} sha=0` }).setup("--redis");
  assert.equal(withRedis("7.0.15").status, 0);
  assert.match(withRedis("6.2.7").stderr, /needs Redis 7 or later/);
});
