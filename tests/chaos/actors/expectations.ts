export const WINDOW = 3;

/** Redis's clock counts whole milliseconds, and a worker's idea of it trails by one answer's way back. */
const CLOCK_SLACK_MS = 25;

const isEarly = (since, ms, at) => (at - since) / 1000 < ms - CLOCK_SLACK_MS;

/** What one actor has been promised and has not yet had: posts, timers, and the outcomes of deliveries. */
export class Expectations {
  /** By id, in the order that they were made. One that `isOptional` was refused or timed out, so it may never arrive. */
  posts = new Map();
  deliveries = new Map();
  timers = new Map();
  #breach;

  constructor(breach) {
    this.#breach = breach;
  }

  get owed() {
    const certain = (events) => [...events].flatMap(([id, { isOptional }]) => (isOptional ? [] : id));
    return [
      ...certain(this.posts).map((id) => ["actor", `never got the post ${id}`]),
      ...[...this.timers.keys()].map((name) => ["actor", `never had its timer ${name}`]),
      ...certain(this.deliveries).map((id) => ["delivery", `has no outcome for ${id}`]),
    ];
  }

  expectPost(id, source) {
    return this.posts.set(id, { source }).get(id);
  }

  expectDelivery(id, source, madeAt, ttlMs) {
    return this.deliveries.set(id, { source, madeAt, ttlMs, outcomes: new Set(ttlMs ? ["expired"] : []) }).get(id);
  }

  onPost(id) {
    const post = this.posts.get(id);
    if (!post) return this.#breach("actor", `got the post ${id} twice, or from an attempt that failed`);
    for (const [earlierId, earlier] of this.posts) {
      if (earlier === post) break;
      if (earlier.source !== post.source) continue;
      if (!earlier.isOptional) this.#breach("actor", `got the post ${id} before ${earlierId}`);
      this.posts.delete(earlierId);
    }
    this.posts.delete(id);
  }

  onTimer(name, at) {
    const timer = this.timers.get(name);
    if (!timer) return this.#breach("actor", `had its timer ${name} twice, or after it was cleared`);
    if (isEarly(timer.setAt, timer.ms, at)) {
      this.#breach("actor", `had its timer of ${timer.ms} ms after ${Math.round((at - timer.setAt) / 1000)}`);
    }
    this.timers.delete(name);
  }

  /** A client acks only what it was offered. So this delivery was in the window, as were all earlier ones that cannot have ended. */
  onAck(id) {
    const delivery = this.deliveries.get(id);
    if (!delivery) return;
    const ahead = [];
    for (const [earlierId, { source, outcomes, isOptional }] of this.deliveries) {
      if (earlierId === id) break;
      if (source === delivery.source && outcomes.size === 0 && !isOptional) ahead.push(earlierId);
    }
    if (ahead.length >= WINDOW) this.#breach("delivery", `offered ${id} before ${ahead.join(", ")}`);
    // Whatever is asked for after an ack comes too late.
    delivery.outcomes.add("acked");
    delivery.isDecided = true;
  }

  onCancel(id) {
    const delivery = this.deliveries.get(id);
    if (delivery && !delivery.isDecided) delivery.outcomes.add("cancelled");
  }

  onDeleted() {
    this.timers.clear();
    for (const id of this.deliveries.keys()) this.onCancel(id);
  }

  onSettled(id, outcome, timesSent, at) {
    const delivery = this.deliveries.get(id);
    if (!delivery) return this.#breach("delivery", `has a second outcome for ${id}, or one for nothing: ${outcome}`);
    this.deliveries.delete(id);
    const isCaused = delivery.outcomes.has(outcome);
    const isTooSoon = outcome === "expired" && isEarly(delivery.madeAt, delivery.ttlMs, at);
    if (!isCaused || isTooSoon || (outcome === "acked" && timesSent === 0)) {
      this.#breach("delivery", `ended ${id} as ${outcome} after ${timesSent} offers, which nothing called for`);
    }
  }
}
