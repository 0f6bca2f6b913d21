// Connections, some of them attached, that ask for state and then hang up, whether or not there was room for it.
import { setTimeout as sleep } from "node:timers/promises";
import { defineProtocol, jsonLines } from "@halfsync/api";
import { SHARES } from "@halfsync/broker";
import { greet } from "./client.ts";
import { Workload } from "./workload.ts";

/** The promise holds for states up to this part of `maxmemory`. */
const STATE_PART = 1 / 64;
const STEPS = 3;
/** Past this load they close one for each retry, so a later round could not end within the minute after the last fault. */
const MOST_LATER_LOAD = 1.5;

export const hoarding = defineProtocol({
  listen: [{ port: 0 }],
  codec: jsonLines(),
  state: () => ({ kept: [] }),
  actor: {},
  retry: () => 1000,
  onOpen: greet,
  onFrame: (conn, [verb, value]) =>
    verb === "attach" ? conn.attach(value) : conn.state.kept.push(Buffer.alloc(value)),
  onClose() {},
});

export class Hoarders extends Workload {
  #load = this.plan.load;

  constructor(...args) {
    super("hoarding", ...args);
    void this.repeat("rounds", 40_000, (random) => this.#round(random));
  }

  async #round(random) {
    const hoarders = Math.ceil((this.#load * SHARES.state) / STATE_PART);
    this.#load = Math.min(this.#load, MOST_LATER_LOAD);
    const bytes = Math.floor((STATE_PART * this.plan.maxmemory) / STEPS);
    const attached = random.between(0, hoarders);
    const clients = await Promise.all(Array.from({ length: hoarders }, () => this.connect(random)));
    for (const [index, client] of clients.slice(0, attached).entries()) client.send("attach", `hoarder-${index}`);
    for (let step = 0; step < STEPS; step++) {
      for (const client of clients) client.send("keep", bytes);
      await sleep(random.between(0, 1000));
    }
    for (const client of clients) client.leave();
    await this.expect(
      "close",
      () => `${this.unclosed[0]} and ${this.unclosed.length - 1} more have hung up, and have not had their close`,
      () => this.unclosed.length === 0,
    );
  }
}
