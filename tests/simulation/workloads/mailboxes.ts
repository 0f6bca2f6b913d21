// A back end that fills the mailboxes of devices that are away. Then it cancels what it sent, or the devices come for it.
import { setTimeout as sleep } from "node:timers/promises";
import { defineProtocol, jsonLines } from "@halfsync/api";
import { ACTOR_PART, SHARES } from "@halfsync/broker";
import { OBSERVER } from "../../chaos/observer.ts";
import { greet } from "./client.ts";
import { Workload } from "./workload.ts";

const LETTERS_PER_MAILBOX = 6;
const LETTER_MS = 300;

const VERBS = {
  attach: (conn, name) => conn.attach(name),
  ack: (conn, id) => conn.actor.ack(id),
  remind: (conn, id) => conn.actor.deliver(["letter", id], { id, ttlMs: 1000 }),
};

export const mailboxes = defineProtocol({
  listen: [{ port: 0 }],
  codec: jsonLines(),
  retry: () => 500,
  actor: {
    mailbox: { window: 4, ackTimeoutMs: 3000 },
    onSettled: (actor, { id }) => actor.to(OBSERVER).send(`settled ${id}`),
  },
  onOpen: greet,
  onFrame: (conn, [verb, value]) => VERBS[verb](conn, value),
  onClose() {},
});

export class Mailboxes extends Workload {
  #settled = new Set();
  #made = 0;

  constructor(...args) {
    super("mailboxes", ...args);
    this.checker.listen("settled", (id) => {
      if (this.#settled.has(id)) this.checker.breach("delivery", `${id} has a second outcome`);
      this.#settled.add(id);
    });
    void this.repeat("rounds", 30_000, (random) => this.#round(random));
  }

  async #round(random) {
    const count = random.pick([1, 2, Math.ceil((this.plan.load * SHARES.state) / ACTOR_PART / 2)]);
    const names = Array.from({ length: count }, (_, index) => `mailbox-${index}`);
    const filled = await Promise.all(names.map((name) => this.#fill(name)));
    const isCancelled = count > 2 || random.oneIn(3);
    await Promise.all(filled.map((mailbox) => (isCancelled ? this.#cancel(mailbox) : this.#fetch(mailbox, random))));
  }

  /** Returns the deliveries that were made, and those of them that are known to have been accepted. */
  async #fill(actor) {
    const { load, maxmemory } = this.plan;
    const padding = "x".repeat((ACTOR_PART * maxmemory) / LETTERS_PER_MAILBOX);
    const [made, accepted] = [[], []];
    while (made.length < load * LETTERS_PER_MAILBOX && accepted.length === made.length) {
      const id = `letter ${++this.#made}`;
      made.push(id);
      const delivering = this.outside.to({ actor }).deliver(["letter", id, padding], { id, ttlMs: Infinity });
      await delivering.then(
        () => accepted.push(id),
        () => {},
      );
      await sleep(LETTER_MS);
    }
    return { actor, made, accepted };
  }

  async #cancel({ actor, made, accepted }) {
    await Promise.all(made.map((id) => this.call(`a cancel at ${actor}`, () => this.outside.to({ actor }).cancel(id))));
    await this.#expectSettled(actor, accepted, "were cancelled", () => false);
  }

  async #fetch({ actor, accepted }, random) {
    while (accepted.some((id) => !this.#settled.has(id))) {
      const client = await this.connect(random, { letter: (id, own) => own.send("ack", id) });
      client.send("attach", actor);
      if (random.oneIn(2)) client.send("remind", `reminder ${++this.#made}`);
      await this.#expectSettled(actor, accepted, "wait for a device that is back", () => client.hasEnded);
      client.leave();
    }
  }

  #expectSettled(actor, ids, condition, isGivenUp) {
    const unsettled = () => ids.filter((id) => !this.#settled.has(id)).length;
    return this.expect(
      "delivery",
      () => `${unsettled()} of ${ids.length} deliveries at ${actor}, which ${condition}, have no outcome`,
      () => unsettled() === 0 || isGivenUp(),
    );
  }
}
