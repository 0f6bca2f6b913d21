import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

/** Whether this process runs a file of `npm test`. */
export const IS_QUICK_TEST = /(?<!\.slow)\.test\.ts$/.test(process.argv[1] ?? "");

/** All that such a file may ask for. OpenSSL makes the certificates for TLS. */
const FOR_QUICK_TESTS = ["redis-server", "openssl"];

/** The full path of a program on `PATH`. */
export function which(program: string): string | undefined {
  return (process.env.PATH ?? "")
    .split(delimiter)
    .map((folder) => join(folder, program))
    .find((path) => existsSync(path));
}

/** Whether this machine can run `program`. Docker counts only with an engine that answers, and with Compose. */
export function has(program: string): boolean {
  if (program !== "docker") return which(program) !== undefined;
  const answers = (...args: string[]) => spawnSync("docker", args, { stdio: "ignore", timeout: 20_000 }).status === 0;
  return answers("version") && answers("compose", "version");
}

/**
 * Options for `test` or `describe` that leave it out, saying why, on a machine that lacks one of `programs`.
 * CI must run every test, so there a missing program is an error.
 *
 * @example test("takes mail from swaks", needs("swaks"), async () => {});
 */
export function needs(...programs: string[]): { skip: string | false } {
  const other = programs.find((program) => !FOR_QUICK_TESTS.includes(program));
  if (IS_QUICK_TEST && other) throw new Error(`A test that needs ${other} belongs in a file named *.slow.test.ts.`);
  const missing = programs
    .filter((program) => !has(program))
    .map((program) => (program === "docker" ? "a running Docker engine with Compose" : `${program} on PATH`));
  if (missing.length === 0) return { skip: false };
  const reason = `needs ${missing.join(" and ")}`;
  if (process.env.CI) throw new Error(`This test ${reason}, and CI leaves no test out. Install it in .ci/run.`);
  return { skip: `left out: ${reason}` };
}
