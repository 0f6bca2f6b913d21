// What a user does, outside the checkout, to install and run halfsync.
import { execFile } from "node:child_process";
import { cpSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { Child } from "../harness/child.ts";
import { LineClient } from "../harness/client.ts";
import { ROOT, scratchFolder } from "../harness/folders.ts";

/** A user's shell knows nothing of this run of npm, of the test runner, or of the checkout's own programs. */
const env = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^(npm_|NODE_TEST_|HALFSYNC_|REDIS_URL|GIT_)/.test(name)),
  ),
  PATH: process.env.PATH.replaceAll(/[^:]*node_modules\/\.bin:/g, ""),
  HALFSYNC_HTTP_PORT: "0",
  npm_config_cache: process.env.npm_config_cache,
  npm_config_prefer_offline: "true",
  npm_config_audit: "false",
};

/** Runs a command in a folder, and returns what it printed. */
export async function run(cwd, command, ...args) {
  try {
    return (await promisify(execFile)(command, args, { cwd, env })).stdout.trim();
  } catch (error) {
    error.message += error.stdout;
    throw error;
  }
}

/** The working tree as a fresh clone would have it: nothing installed and nothing built. */
export async function freshClone(t) {
  const clone = scratchFolder(t);
  const listed = await run(ROOT, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard");
  for (const file of listed.split("\0")) {
    if (file && existsSync(join(ROOT, file))) cpSync(join(ROOT, file), join(clone, file));
  }
  await run(clone, "git", "init");
  await run(clone, "git", "add", ".");
  await run(clone, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Everything");
  return clone;
}

/**
 * Holds the next `npm install` to the versions in this repository's lock, so that a release elsewhere cannot change the result
 * and npm's cache is enough. npm drops whatever is not depended on, so a missing dependency still shows.
 */
export function seedLock(folder) {
  const lock = JSON.parse(readFileSync(join(ROOT, "package-lock.json"), "utf8"));
  const libraries = Object.entries(lock.packages).filter(
    ([path, { link }]) => path.startsWith("node_modules") && !link,
  );
  const seed = { lockfileVersion: lock.lockfileVersion, packages: { "": {}, ...Object.fromEntries(libraries) } };
  writeFileSync(join(folder, "package-lock.json"), JSON.stringify(seed));
}

export function install(folder, ...packages) {
  seedLock(folder);
  return run(folder, "npm", "install", ...packages);
}

/** The arguments that the manual gives to `npm install`, with this clone as the git URL. */
export function gitInstallArguments(clone) {
  const manual = readFileSync(join(ROOT, "docs/getting-started.md"), "utf8");
  const [, flags] = /npm install (.*)git\+file:/.exec(manual);
  return [...flags.split(" ").filter(Boolean), `git+file://${clone}`];
}

/** Starts a command that serves an app, and connects to it once it is ready. Both end after `t`. */
export async function serve(t, cwd, port, command, ...args) {
  // The shell that npm starts passes no signal on, so the whole group gets it, as it would from a terminal.
  const server = new Child(command, args, { cwd, env, detached: true });
  t.after(() => {
    if (!server.hasExited) process.kill(-server.pid, "SIGINT");
    return server.exited;
  });
  await server.until("it is ready", () => server.output.includes('"msg":"ready"'));
  return LineClient.connect(port);
}
