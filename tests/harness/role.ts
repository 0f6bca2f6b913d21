import { join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { ROOT } from "./folders.ts";
import { LoggingProcess } from "./logging-process.ts";
import { IS_QUICK_TEST } from "./needs.ts";

const SOURCE_CLI = fileURLToPath(new URL("../../packages/cli/src/main.ts", import.meta.url));

/** `scripts/test.sh` gives a bundle, which starts sooner. An altered copy of the repository must still run its own source. */
const CLI = process.env.TEST_CLI?.startsWith(join(ROOT, "node_modules")) ? process.env.TEST_CLI : SOURCE_CLI;

/** A quick test's processes end before optimising their code has paid for itself. */
const V8_FLAGS = IS_QUICK_TEST ? ["--no-opt", "--no-maglev"] : [];

/** The machine's environment, less any settings that would change what a test means. */
const NEUTRAL = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(HALFSYNC_|REDIS_URL)/.test(name)),
);

// Tests start hundreds of processes, and most of a start is compiling.
NEUTRAL.NODE_COMPILE_CACHE = fileURLToPath(new URL("../../node_modules/.cache/node", import.meta.url));

/** The first `fetch` of a process compiles a whole HTTP client, and most test files would use it for nothing else. */
function getText(url: string): Promise<string> {
  // An `import` of this module would load that client too.
  const { get } = process.getBuiltinModule("node:http");
  return new Promise((resolve, reject) =>
    get(url, { agent: false }, (body) => resolve(text(body))).on("error", reject),
  );
}

/** The `halfsync` command, as a real process. */
export class Halfsync extends LoggingProcess {
  constructor(args, env = {}, options = {}) {
    super(process.execPath, [...V8_FLAGS, CLI, ...args], {
      env: { ...NEUTRAL, HALFSYNC_HTTP_PORT: "0", ...env },
      ...options,
    });
  }

  get httpUrl() {
    return `http://127.0.0.1:${this.logs.find((entry) => entry.httpPort).httpPort}`;
  }

  /** The sum of a metric's series, or of those whose labels contain some text. */
  async metric(name, labels = "") {
    const page = await getText(`${this.httpUrl}/metrics`);
    const series = page.split("\n").filter((line) => /^[^{ ]+/.exec(line)?.[0] === name && line.includes(labels));
    return series.reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
  }
}
