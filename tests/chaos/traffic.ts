import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "./client.ts";
import { Random } from "./random.ts";

const SEATS = 24;
const ROOMS = 4;
/** A client sends no more while this many of its bursts are unanswered. */
const BURSTS_AHEAD = 20;

/** Numbered frames and broadcasts. Each of a fixed number of seats runs one client after another. */
export class ConnectionTraffic {
  #clients = new Set();
  #isStopping = false;
  #seats;
  #checker;
  #tick;

  /** `rate` is in frames a second, and `mostBursts` is the most bursts that one client sends. */
  constructor(cluster, checker, { seed, rate, tick, mostBursts }) {
    this.#tick = tick;
    this.#checker = checker;
    const rooms = Array.from({ length: ROOMS }, (_, index) => ({ name: `room-${index}`, members: new Set() }));
    const burst = Math.ceil((rate * tick.ms) / 1000 / SEATS);
    this.#seats = Array.from({ length: SEATS }, async (_, seat) => {
      const random = new Random(seed, `seat ${seat}`);
      while (!this.#isStopping) {
        await sleep(random.between(0, tick.ms));
        const gateway = random.pick(cluster.slots.gateway);
        if (gateway.isDisrupted) continue;
        const client = new Client(gateway.process.port("traffic"), rooms[seat % ROOMS], checker);
        for (const clients of [this.#clients, gateway.clients]) clients.add(client);
        await this.#sendBursts(client, random, burst, random.between(1, mostBursts));
        for (const clients of [this.#clients, gateway.clients]) clients.delete(client);
      }
    });
  }

  get progress() {
    return this.#checker.totals.broadcasts;
  }

  get owed() {
    return [
      ...[...this.#clients].map(({ id, answered, sent }) => ["kept", `${id} is stuck at ${answered}/${sent}`]),
      ...this.#checker.unsettled.map(({ id, close, completed }) =>
        close
          ? ["completion", `${id} got ${completed.size} of ${close.keyed} completions`]
          : ["close", `${id} never got its close`],
      ),
    ];
  }

  /** Has every client leave. */
  stop() {
    this.#isStopping = true;
  }

  async abort() {
    this.stop();
    for (const client of this.#clients) {
      client.destroy();
      client.hasEnded = true;
    }
    await Promise.all(this.#seats);
  }

  async #sendBursts(client, random, burst, bursts) {
    while (!client.hasEnded) {
      await this.#tick.next();
      if (!client.id || client.closeReason || client.hasEnded) continue;
      if (client.sent - client.answered > BURSTS_AHEAD * burst) continue;
      client.send(verbsOfBurst(random, burst));
      if (--bursts === 0 || this.#isStopping) client.leave(random.pick(["client", "server"]));
    }
  }
}

/** Waits keep jobs running with part of their work committed, which is where a fault can do harm. */
function verbsOfBurst(random, size) {
  const special = ["say", `wait ${random.between(1, 60)}`, random.pick(["say", "key"])];
  if (random.oneIn(100)) special.push("throw");
  const verbs = Array(Math.max(0, size - special.length)).fill("count");
  for (const verb of special) verbs.splice(random.between(0, verbs.length), 0, verb);
  return verbs;
}
