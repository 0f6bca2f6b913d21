// Bursts of posts in which each post makes further ones, to other actors or to its own.

import { defineProtocol, jsonLines } from "@halfsync/api";
import { SHARES } from "@halfsync/broker";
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
      const { burst, path, width, hops, actors } = post;
      if (hops === 0) return actor.to(OBSERVER).send(`leaf ${burst} ${path}`);
      for (let index = path * width; index < (path + 1) * width; index++) {
        actor.to({ actor: `spreader-${index % actors}` }).post({ ...post, path: index, hops: hops - 1 });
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
    const padding = "x".repeat((this.plan.load * SHARES.posts * this.plan.maxmemory) / leaves);
    const post = { burst: this.#bursts.push(arrived) - 1, path: 0, width, hops, actors, padding };
    // A post that was refused may have arrived all the same, so it is not made again.
    const isPosted = await this.outside
      .to({ actor: "spreader-0" })
      .post(post)
      .then(
        () => true,
        () => false,
      );
    await this.expect(
      "actor",
      () =>
        `${arrived.size} of ${leaves} posts have arrived, ${width} from each post, among ${actors} actors from spreader-0 on`,
      () => arrived.size === leaves || (!isPosted && arrived.size === 0),
    );
  }
}
