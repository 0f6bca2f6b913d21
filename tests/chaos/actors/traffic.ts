import { setTimeout as sleep } from "node:timers/promises";
import { Random } from "../random.ts";
import { ActorChecker } from "./checker.ts";
import { ActorClient } from "./client.ts";
import { Commands, DEVICES, ROOMS } from "./commands.ts";
import { Outsider } from "./outsider.ts";

const MEMBERS_PER_ROOM = 4;
/** The part of the run's rate that goes to actors. Each of their frames leads to further steps. */
const SHARE_OF_RATE = 0.1;
const BURSTS_AHEAD = 10;
const MOST_TICKS_CONNECTED = 12;

/** Devices and members of rooms that hop between gateways, and a program outside. */
export class ActorTraffic {
  #cluster;
  #checker;
  #actorChecker;
  #outsider;
  #clients = new Set();
  #running;
  #tick;
  /** When it is `draining`, clients give no commands, and come only while there is something to ack. */
  #phase = "busy";

  constructor(cluster, checker, { seed, rate, tick }) {
    this.#tick = tick;
    this.#cluster = cluster;
    this.#checker = checker;
    this.#actorChecker = new ActorChecker(checker);
    this.#outsider = new Outsider(cluster, checker, this.#actorChecker, tick);
    const seats = [...DEVICES, ...ROOMS.flatMap((room) => Array(MEMBERS_PER_ROOM).fill(room))];
    const burst = Math.ceil((SHARE_OF_RATE * rate * tick.ms) / 1000 / seats.length);
    const outside = new Random(seed, "outsider");
    this.#running = [
      this.#outsider.run(outside, new Commands(outside, this.#actorChecker), () => this.#phase !== "busy"),
      ...seats.map((name, seat) => this.#fillSeat(name, new Random(seed, `actor seat ${seat}`), burst)),
    ];
  }

  get progress() {
    return this.#checker.totals.steps;
  }

  get owed() {
    return [
      ...this.#actorChecker.owed,
      ...[...this.#clients].map(({ id, answered, sent }) => ["kept", `${id} is stuck at ${answered}/${sent}`]),
      ...this.#actorChecker.unclosed.map((id) => ["close", `${id} never got its close`]),
    ];
  }

  stop() {
    this.#phase = "draining";
  }

  /** Nothing may be left of an actor that is deleted. */
  cleanUp() {
    return this.#outsider.deleteAll();
  }

  async abort() {
    this.#phase = "over";
    for (const client of this.#clients) client.destroy();
    await Promise.all(this.#running);
    await this.#outsider.close();
  }

  async #fillSeat(name, random, burst) {
    const commands = new Commands(random, this.#actorChecker);
    const isExclusive = DEVICES.includes(name);
    // A login that is lost with its gateway replaces nothing, so several may be left open.
    let earlier = [];
    for (let sequence = 1; this.#phase !== "over"; sequence++) {
      await sleep(random.between(0, this.#tick.ms));
      if (this.#phase === "draining" && this.#actorChecker.expectationsOf(name).owed.length === 0) {
        for (const client of earlier) if (!client.isLeaving) client.leave();
        continue;
      }
      const gateway = random.pick(this.#cluster.slots.gateway);
      if (gateway.isDisrupted || this.#phase === "over") continue;
      if (isExclusive) for (const client of earlier) client.isExcused = true;
      const client = this.#connect(gateway, { name, isExclusive, sequence }, random);
      await this.#useConnection(client, random.between(1, MOST_TICKS_CONNECTED), burst, () => commands.next(name));
      // Half the time a device leaves its old connection open, as one does that has lost its network.
      if (!isExclusive || random.oneIn(2)) client.leave();
      earlier = [...earlier.filter(({ hasEnded }) => !hasEnded), client];
    }
  }

  #connect(gateway, login, random) {
    // An offer that is ignored must be made again.
    const onMail = (id) => random.oneIn(8) || client.send([["ack", id]]);
    const client = new ActorClient(gateway.process.port("actors"), login, this.#checker, onMail);
    for (const clients of [this.#clients, gateway.clients]) clients.add(client);
    void client.ended.then(() => {
      for (const clients of [this.#clients, gateway.clients]) clients.delete(client);
    });
    return client;
  }

  /** Returns just after a burst, so that the next login meets frames in flight. By then this one has attached or ended. */
  async #useConnection(client, bursts, burst, nextCommand) {
    for (let left = bursts; !client.hasEnded; left--) {
      const maySend = this.#phase === "busy" && client.sent - client.answered <= BURSTS_AHEAD * burst;
      if (maySend) client.send(Array.from({ length: burst }, nextCommand));
      if (left <= 0 && client.id) return;
      await this.#tick.next();
    }
  }
}
