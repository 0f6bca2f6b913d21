import {
  actorFullError,
  addHops,
  addUsage,
  type ClientPort,
  emptyUsage,
  fullPartFor,
  largestItem,
  roomIn,
} from "@halfsync/broker";
import { HalfsyncError } from "@halfsync/errors";
import { type Post, weightOf } from "@halfsync/wire";

/** The usage is read again when it is this old, or this much has been posted since. A limit is passed by no more. */
const STALE = { ms: 100, bytes: 2 ** 16 };

/** A client's view of what actors may still be sent. */
export class PostRoom {
  #usage = emptyUsage();
  #readAt = -Infinity;
  #unseenBytes = 0;

  async refresh(port: ClientPort): Promise<void> {
    if (performance.now() - this.#readAt < STALE.ms && this.#unseenBytes < STALE.bytes) return;
    this.#usage = await port.usage();
    this.#readAt = performance.now();
    this.#unseenBytes = 0;
  }

  /** Counts a post, or returns why it is refused. */
  take(post: Post): HalfsyncError | undefined {
    const refusal = this.#refusalOf(post);
    if (refusal) {
      // A caller that has just made room must not be refused again.
      this.#readAt = -Infinity;
      return refusal;
    }
    addUsage(this.#usage, "posts", post.protocol, weightOf(post.event.length));
    addHops(this.#usage, post.protocol, 0, weightOf(post.event.length));
    this.#unseenBytes += weightOf(post.event.length);
    return undefined;
  }

  #refusalOf(post: Post): HalfsyncError | undefined {
    const [usage, { protocol, kind, event }] = [this.#usage, post];
    if (kind !== "post" && kind !== "deliver") return undefined;
    const part = fullPartFor(usage, post);
    if (part) return actorFullError(part);
    if (event.length > largestItem(usage)) {
      return new HalfsyncError(
        "HS_BAD_MESSAGE",
        `With this maxmemory a message is ${largestItem(usage)} bytes at most. Send it in parts.`,
      );
    }
    const shares = kind === "deliver" ? (["posts", "state"] as const) : (["posts"] as const);
    const full = shares.find((share) => roomIn(usage, share, protocol, "large") < event.length);
    return (
      full &&
      new HalfsyncError(
        "HS_FULL",
        `The share of Redis for ${full} in ${protocol} is full. Try again later, or raise maxmemory.`,
      )
    );
  }
}
