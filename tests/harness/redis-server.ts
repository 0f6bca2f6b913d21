import { rmSync } from "node:fs";
import { join } from "node:path";
import { Child, freePort } from "./child.ts";
import { temporaryFolder } from "./folders.ts";

/** A primary otherwise waits 5 s for further replicas before it sends the first its copy. */
export const NO_SYNC_DELAY = ["--repl-diskless-sync-delay", "0"];

/** A Redis of a test's own, which it may kill, freeze and restart. */
export class RedisServer {
  readonly port: number;
  /** The latest process. `start` sets it before anyone else has the server. */
  child!: Child;
  readonly #folder = temporaryFolder("redis");
  readonly directory = this.#folder.path;
  readonly #program: string;
  readonly #args: (string | number)[];

  static async start(args: (string | number)[] = [], program = "redis-server") {
    const server = new RedisServer(await freePort(), program, args);
    await server.start();
    return server;
  }

  private constructor(port: number, program: string, args: (string | number)[]) {
    this.port = port;
    this.#program = program;
    this.#args = args;
  }

  get url() {
    return `redis://127.0.0.1:${this.port}`;
  }

  async start() {
    const own = [
      "--port",
      this.port,
      "--bind",
      "127.0.0.1",
      "--dir",
      this.directory,
      "--save",
      "",
      "--appendonly",
      "yes",
    ];
    this.child = new Child(this.#program, [...own, ...this.#args].map(String));
    await this.child.until("Redis listens", () => /Ready to accept/.test(this.child.output));
  }

  /** Waits until a replica has its first copy. */
  untilSynced() {
    return this.child.until("it has its copy", () => /sync: Finished with success/.test(this.child.output));
  }

  async restart({ signal = "SIGTERM", empty = false }: { signal?: NodeJS.Signals; empty?: boolean } = {}) {
    await this.child.stop(signal);
    if (empty) rmSync(join(this.directory, "appendonlydir"), { recursive: true });
    await this.start();
  }

  async stop() {
    await this.child.kill();
    this.#folder.remove();
  }
}
