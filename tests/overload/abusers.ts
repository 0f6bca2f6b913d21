import { once } from "node:events";
import { Worker } from "node:worker_threads";

/** The clients of one abuse, which run in `abusers-thread.ts`. */
export class Abusers {
  /** The clients' `count`, and their `replies`, `fewestReplies` and `closes` so far. Undefined until all have connected. */
  tally;
  #thread;
  #exited;

  /** Connects the clients. They send only their greeting until `start`. */
  constructor(port, clients) {
    const workerData = { port, clients };
    this.#thread = new Worker(new URL("./abusers-thread.ts", import.meta.url), { workerData });
    this.#exited = once(this.#thread, "exit");
    this.#thread.on("message", (tally) => {
      this.tally = tally;
    });
  }

  start() {
    this.#thread.postMessage("start");
  }

  /** Resets every connection. */
  async leave() {
    if (this.tally) this.#thread.postMessage("leave");
    else void this.#thread.terminate();
    await this.#exited;
  }
}
