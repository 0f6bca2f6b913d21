// Events that never succeed, and what an operator does about them: give up, park and erase.
import { defineProtocol, jsonLines } from "@halfsync/api";
import { BrokerClient, giveUpAtConnection, parkPosts } from "@halfsync/client";
import { greet } from "./client.ts";
import { Workload } from "./workload.ts";

const HOPELESS = "This fails for ever.";
const HOUR_MS = 3_600_000;
const TIMEOUT_MS = 8000;

function fail() {
  throw new Error(HOPELESS);
}

export const hopeless = defineProtocol({
  listen: [{ port: 0 }],
  codec: jsonLines(),
  retry: (error) => (error.message === HOPELESS ? HOUR_MS : 200),
  actor: {
    onMessage: fail,
    onSettled: (actor, { id }) => actor.deliver(["again"], { id, ttlMs: Infinity }),
  },
  onOpen: greet,
  onFrame: (conn, [verb, name]) => (verb === "attach" ? conn.attach(name) : fail()),
  onClose() {},
});

export class Unblocking extends Workload {
  #client = new BrokerClient(this.broker);
  #made = 0;

  constructor(...args) {
    super("hopeless", ...args);
    void this.repeat("frames", 5000, (random) => this.#giveUp(random));
    void this.repeat("posts", 5000, (random) => this.#parkAndErase(random));
  }

  async cleanUp() {
    await this.dropParked();
    await super.cleanUp();
  }

  async #giveUp(random) {
    const client = await this.connect(random);
    await this.expectMessages(client, "opened");
    if (!client.id) return;
    client.mayBeClosed = true;
    const frames = [...(random.oneIn(2) ? [["attach", `device-${++this.#made}`]] : []), ["fail"]];
    client.sendTogether(frames);
    await this.call(`giving up at ${client.id}`, async () => {
      await giveUpAtConnection(this.#client, this.broker, client.id, TIMEOUT_MS);
      if (!this.history.closes.has(client.id)) throw Object.assign(new Error(), { code: "HS_NO_ANSWER" });
    });
    const parked = await this.listParked({ connection: client.id });
    // If a bad release was failing the attach just then, that is the frame which was given up.
    const wasAttach = parked.some(({ id, error }) => id === `${client.id}.1` && error.message !== HOPELESS);
    const due = wasAttach ? frames.length : 1;
    if (parked.length !== due && !client.isExcused)
      this.checker.breach("kept", `${parked.length} frames of ${client.id} are parked, and ${due} should be`);
  }

  async #parkAndErase(random) {
    const actor = `stuck-${++this.#made}`;
    const [to, posts] = [this.outside.to({ actor }), random.between(1, 40)];
    await this.call(`a delivery to ${actor}`, () => to.deliver(["first"], { id: "id", ttlMs: Infinity }));
    await Promise.all(Array.from({ length: posts }, (_, post) => this.call(`a post to ${actor}`, () => to.post(post))));
    await this.call(`parking at ${actor}`, () => parkPosts(this.#client, { protocol: "hopeless", actor }, TIMEOUT_MS));
    // A post whose call was repeated is there twice.
    const parked = await this.listParked({ actor });
    if (parked.length < posts) this.checker.breach("kept", `${parked.length} of ${posts} posts to ${actor} are parked`);
    await this.call(`the erasing of ${actor}`, () => to.erase({ timeoutMs: TIMEOUT_MS }));
    const left = await this.listParked({ actor });
    if (left.length > 0) this.checker.breach("actor", `${actor} was erased, and has ${left.length} parked events`);
  }
}
