import { setTimeout as sleep } from "node:timers/promises";
import { listen } from "../world/network.ts";

/** The network between one process and Redis. It has the faults of a `FaultyProxy`, and is used in place of one. */
export class Route {
  #port;
  /** Redis's end of each connection. Its `peer` is the process's. */
  #ends = [];
  /** While the route is silent, the functions that let new connections' bytes go. */
  #waiting;

  constructor(redis, path) {
    const accept = (end) => {
      this.#ends.push(end);
      this.#waiting?.push(end.peer.hold());
      redis.accept(end);
    };
    this.#port = listen(() => redis.loop, path, accept).port;
  }

  get url() {
    return `redis://127.0.0.1:${this.#port}`;
  }

  cut() {
    resetAll(this.#ends.splice(0));
  }

  silence() {
    const waiting = [];
    this.#waiting = waiting;
    for (const end of this.#ends.splice(0)) for (const side of [end, end.peer]) side.hold();
    return () => {
      this.#waiting = undefined;
      for (const release of waiting) release();
    };
  }

  async loseAnswers(ms) {
    const ends = this.#ends.splice(0);
    for (const end of ends) end.hold();
    await sleep(ms);
    resetAll(ends);
  }

  async straggle(ms, delay) {
    const ends = this.#ends.splice(0);
    for (const end of ends) end.hold();
    const releases = ends.map(({ peer }) => peer.hold());
    await sleep(ms);
    for (const { peer } of ends) peer.reset();
    await delay();
    for (const release of releases) release();
  }

  stop() {}
}

function resetAll(ends) {
  for (const end of ends) for (const side of [end, end.peer]) side.reset();
}
