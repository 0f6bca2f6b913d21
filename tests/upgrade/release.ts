import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { ROOT, scratchFolder } from "../harness/folders.ts";
import { linkModules } from "../harness/link-modules.ts";

/**
 * Unpacks an earlier commit into a scratch folder, with its own workspaces and this checkout's libraries. Returns that commit's
 * `Deployment` class, whose processes run that commit's source.
 */
export async function unpackRelease(scope, commit) {
  const folder = scratchFolder(scope);
  const paths = ["package.json", "packages", "services", "tests/harness"];
  const archive = execFileSync("git", ["archive", commit, ...paths], { cwd: ROOT, maxBuffer: Infinity });
  execFileSync("tar", ["-x", "-f", "-", "-C", folder], { input: archive });
  linkModules(folder);
  return (await import(pathToFileURL(join(folder, "tests/harness/deployment.ts")).href)).Deployment;
}
