// Bursts of posts in which each post makes further ones: to the next layer of actors, or among the same few.

import { setTimeout as sleep } from "node:timers/promises";
import { defineProtocol, jsonLines } from "@halfsync/api";
import { SHARES } from "@halfsync/broker";
import { bodyOf, decodeItem } from "@halfsync/wire";
import { OBSERVER } from "../../chaos/observer.ts";
import { Workload } from "./workload.ts";

/** Each as the posts that a post makes, and the hops to the last. */
const SHAPES = [
  [2, 7],
  [2, 8],
  [3, 5],
  [4, 4],
  [6, 3],
];

export const spreading = defineProtocol({
  listen: [{ port: 0 }],
  codec: jsonLines(),
  retry: () => 200,
  actor: {
    onMessage(actor, post) {
      const { burst, path, width, hops, actors, isLayered } = post;
      if (hops === 0) return actor.to(OBSERVER).send(`leaf ${burst} ${path}`);
      for (let index = path * width; index < (path + 1) * width; index++) {
        actor
          .to({ actor: `spreader-${index % actors}${isLayered ? `-${hops}` : ""}` })
          .post({ ...post, path: index, hops: hops - 1 });
      }
    },
  },
  onFrame() {},
});

export class FanOut extends Workload {
  /** For each burst, the last posts that have arrived. */
  #bursts = [];

  constructor(...args) {
    super("spreading", ...args);
    this.checker.listen("leaf", (text) => {
      const [burst, path] = text.split(" ");
      if (this.#bursts[burst].has(path)) this.checker.breach("actor", `post ${path} of burst ${burst} came twice`);
      this.#bursts[burst].add(path);
    });
    void this.repeat("bursts", 30_000, (random) => this.#burst(random));
  }

  async #burst(random) {
    const [width, hops] = random.pick(SHAPES);
    const [leaves, arrived, actors] = [width ** hops, new Set(), random.pick([1, 10, 100, 1000])];
    const { load, maxmemory } = this.plan;
    const padding = "x".repeat((load * SHARES.posts * maxmemory) / leaves);
    const isLayered = random.oneIn(2);
    const post = { burst: this.#bursts.push(arrived) - 1, path: 0, width, hops, actors, isLayered, padding };
    // Among the same actors, the order of each source can need all the last posts to be stored at once.
    const mustComplete = load < 1 || (isLayered && (load * width) / leaves <= 1 / 64);
    // A post that was refused may have arrived all the same, so it is not made again.
    const isPosted = await this.outside
      .to({ actor: "spreader-0" })
      .post(post)
      .then(
        () => true,
        () => false,
      );
    /** By the id of each post that was parked, how many last posts it would have led to. */
    const parked = new Map();
    const ended = () => parked.values().reduce((sum, count) => sum + count, arrived.size);
    const isOver = () => ended() === leaves || (!isPosted && ended() === 0);
    const what = () =>
      `${ended()} of ${leaves} posts have arrived or are parked, ${width} from each post, among ${actors} actors from spreader-0 on`;
    const dropping = mustComplete || this.#dropParked(parked, isOver);
    await Promise.all([this.expect("actor", what, isOver), dropping]);
  }

  /** As an operator does, who is told that a deadlock was ended. */
  async #dropParked(parked, isOver) {
    const store = this.broker.parked;
    const drop = async () => {
      const summaries = (await store.list()).filter(({ protocol }) => protocol === "spreading");
      for await (const events of store.records.events(summaries)) {
        for (const { summary, payload } of events) {
          const { width, hops } = bodyOf(decodeItem(payload).event, "post");
          parked.set(summary.id, width ** hops);
        }
      }
      await store.drop(summaries);
    };
    while (!isOver()) {
      await sleep(2000);
      await this.withParked(drop);
    }
  }
}
