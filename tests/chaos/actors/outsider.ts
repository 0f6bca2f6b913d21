import { now } from "../observer.ts";
import { ACTORS } from "./commands.ts";

const CALLS_PER_TICK = 8;
const MOST_CALLS = 200;
/** What a caller may be told while Redis is out of its reach or full. */
export const EXCUSES = ["HS_REDIS_UNAVAILABLE", "HS_NO_ANSWER", "HS_FULL"];

/** A program outside that posts and delivers through `connect(app)`, without waiting for one call before the next. */
export class Outsider {
  #client;
  #checker;
  #actorChecker;
  #calls = new Set();
  #made = 0;
  #tick;

  constructor(cluster, checker, actorChecker, tick) {
    this.#tick = tick;
    this.#client = cluster.connectOutside("actors");
    this.#checker = checker;
    this.#actorChecker = actorChecker;
  }

  async run(random, commands, isStopping) {
    while (!isStopping()) {
      for (let left = CALLS_PER_TICK; left > 0 && this.#calls.size < MOST_CALLS; left--) this.#call(random, commands);
      await this.#tick.next();
    }
    await Promise.all(this.#calls);
  }

  deleteAll() {
    return Promise.all(ACTORS.map((actor) => this.#client.to({ actor }).delete()));
  }

  close() {
    return this.#client.close();
  }

  #call(random, commands) {
    const [name, id] = [random.pick(ACTORS), `outside.${++this.#made}`];
    const [actor, expectations] = [this.#client.to({ actor: name }), this.#actorChecker.expectationsOf(name)];
    if (random.oneIn(4) && commands.hasRoom(name)) {
      const ttlMs = commands.ttlFor(name);
      const expected = expectations.expectDelivery(id, "outside", now(), ttlMs);
      return this.#follow(expected, actor.deliver(["mail", id], { id, ttlMs: ttlMs ?? Infinity }));
    }
    const expected = expectations.expectPost(id, "outside");
    this.#follow(expected, actor.post({ id, command: commands.next(name) }, { wait: random.oneIn(3) }));
  }

  #follow(expected, promise) {
    const call = promise
      .catch((error) => {
        expected.isOptional = true;
        this.#checker.count("refusedCalls");
        if (!EXCUSES.includes(error.code)) this.#checker.breach("actor", `a call from outside failed: ${error.stack}`);
      })
      .finally(() => this.#calls.delete(call));
    this.#calls.add(call);
  }
}
