import { fileURLToPath } from "node:url";
import { LoggingProcess } from "./logging-process.ts";

export const SOURCE_CLI = fileURLToPath(new URL("../../packages/cli/src/main.ts", import.meta.url));

/** `scripts/test.sh` gives a bundle of the source, which starts sooner. */
const CLI = process.env.TEST_CLI || SOURCE_CLI;

/** The machine's environment, less any settings that would change what a test means. */
const NEUTRAL = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(HALFSYNC_|REDIS_URL)/.test(name)),
);

// Tests start hundreds of processes, and most of a start is compiling.
NEUTRAL.NODE_COMPILE_CACHE = fileURLToPath(new URL("../../node_modules/.cache/node", import.meta.url));

/** The `halfsync` command, as a real process. */
export class Halfsync extends LoggingProcess {
  constructor(args, env = {}, options = {}) {
    super(process.execPath, [CLI, ...args], { env: { ...NEUTRAL, HALFSYNC_HTTP_PORT: "0", ...env }, ...options });
  }

  get httpUrl() {
    return `http://127.0.0.1:${this.logs.find((entry) => entry.httpPort).httpPort}`;
  }

  /** The sum of a metric's series, or of those whose labels contain some text. */
  async metric(name, labels = "") {
    const text = await (await fetch(`${this.httpUrl}/metrics`)).text();
    const series = text.split("\n").filter((line) => /^[^{ ]+/.exec(line)?.[0] === name && line.includes(labels));
    return series.reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
  }
}
