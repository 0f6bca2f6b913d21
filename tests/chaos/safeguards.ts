import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT, temporaryFolder } from "../harness/folders.ts";
import { linkModules } from "../harness/link-modules.ts";

const COMMIT = "packages/broker-redis/src/queue/lua/commit.lua";
const ACTOR_OPS = "packages/broker-redis/src/actors/lua/modules/storage.lua";

/** The safeguards that a run can do without, to show that the checker notices: a file, its line, and what replaces that. */
export const SAFEGUARDS = {
  fence: [COMMIT, /^if not commits then return 'lost' end$/m, "commits = commits or number - 1"],
  progress: [COMMIT, /call\('HSET', job, 'progress:' \.\. progress\[at\], progress\[at \+ 1\]\)/, ""],
  // Every push then names the actor in a job, though another job may hold it.
  lock: [ACTOR_OPS, /if append\(inbox, item\) == 1 then/, "if append(inbox, item) then"],
  // Quiet connections' jobs then wait in one line with the backlogs.
  priority: ["services/gateway/src/scheduling/batcher.ts", /isBacklog: size !== "small"/, "isBacklog: true"],
};

/** Runs a command in a copy of the source that lacks one safeguard, and returns its exit code. */
export function runWithout(safeguard, main, flags) {
  const folder = temporaryFolder("safeguard").path;
  for (const path of ["package.json", "packages", "services", "tests"]) {
    cpSync(join(ROOT, path), join(folder, path), { recursive: true, verbatimSymlinks: true });
  }
  linkModules(folder);
  const [file, line, replacement] = SAFEGUARDS[safeguard];
  const source = readFileSync(join(folder, file), "utf8");
  assert.match(source, line, `${file} has changed; tell safeguards.ts where the ${safeguard} is`);
  writeFileSync(join(folder, file), source.replace(line, replacement));
  return spawnSync(process.execPath, [join(folder, main), ...flags], { stdio: "inherit" }).status ?? 1;
}
