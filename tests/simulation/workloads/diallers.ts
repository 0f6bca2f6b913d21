// Gateways that take turns at dialling a server. No socket is dialled here: what touches Redis is their lock.
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { whileHolding } from "../../../services/gateway/src/transports/dial/lease.ts";
import { Workload } from "./workload.ts";

export class Diallers extends Workload {
  #holder;

  constructor(...args) {
    super("diallers", ...args);
    for (const name of ["dialler-1", "dialler-2"]) {
      const broker = this.openBroker();
      void this.repeat(name, 2000, (random) => this.#takeTurn(name, broker, random));
    }
  }

  cleanUp() {}

  async #takeTurn(name, broker, random) {
    const done = new AbortController();
    const holding = whileHolding(broker, "dial", done.signal, async (lost) => {
      if (lost.aborted || done.signal.aborted) return;
      if (this.#holder) this.checker.breach("once", `${name} dials beside ${this.#holder}`);
      this.#holder = name;
      await Promise.race([sleep(random.between(0, 8000)), once(lost, "abort")]);
      this.#holder = undefined;
      done.abort();
    });
    await this.expect(
      "progress",
      () => `${name} has not had its turn`,
      () => done.signal.aborted,
    );
    await holding;
  }
}
