import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { createInterface } from "node:readline";
import { until } from "./until.ts";

const running = new Set<Child>();
process.on("exit", () => {
  for (const child of running) child.signal("SIGKILL");
});

/** A process that a test started. It ends with the test's own process at the latest. */
export class Child {
  /** Its standard output and error, line by line. */
  lines: string[] = [];
  process;
  /** Resolves with the exit code, or the signal. */
  exited;
  hasExited = false;

  constructor(command, args, options = {}) {
    this.process = spawn(command, args, { stdio: ["ignore", "pipe", "pipe"], ...options });
    for (const input of [this.process.stdout, this.process.stderr]) {
      createInterface({ input }).on("line", (line) => this.lines.push(line));
    }
    running.add(this);
    this.exited = once(this.process, "close").then(([code, signal]) => {
      running.delete(this);
      this.hasExited = true;
      return code ?? signal;
    });
  }

  get pid() {
    return this.process.pid;
  }

  get output() {
    return this.lines.join("\n");
  }

  /** Waits for a condition on a process that should stay alive. */
  until(what, condition, timeoutMs?) {
    const check = async () => {
      const result = await condition();
      if (!result && this.hasExited) throw new Error(`It exited before ${what}:\n${this.output}`);
      return result;
    };
    return until(() => `${what}:\n${this.lines.slice(-30).join("\n")}`, check, timeoutMs);
  }

  signal(name) {
    this.process.kill(name);
  }

  stop(signal = "SIGTERM") {
    this.signal(signal);
    return this.exited;
  }

  kill() {
    return this.stop("SIGKILL");
  }
}

/** For programs that cannot pick a port themselves. It is below the range that the kernel hands to clients. */
export async function freePort() {
  for (;;) {
    const port = 10_000 + Math.floor(Math.random() * 20_000);
    const server = createServer().listen(port, "127.0.0.1");
    if (await once(server, "listening").catch(() => false)) {
      await once(server.close(), "close");
      return port;
    }
  }
}
