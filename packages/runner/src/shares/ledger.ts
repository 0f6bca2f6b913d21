import {
  actorFullError,
  addUsage,
  callBytes,
  canPass,
  ceilingOf,
  emptyUsage,
  fullPartFor,
  type Growth,
  headroom,
  heldBy,
  largestItem,
  roomIn,
  SHARES,
  type Share,
  type Size,
  type Usage,
} from "@halfsync/broker";
import { HalfsyncError } from "@halfsync/errors";
import type { Post } from "@halfsync/wire";
import { SMALL_OUTPUT_BYTES } from "@halfsync/wire/limits";
import { TooLargeError } from "../recovery/failure.ts";

/** A session up to this size may still grow when larger ones may not. */
const SMALL_STATE_BYTES = 2 ** 10;
/** Redis checks a commit's growth again only from this size on. Less cannot overshoot a share by much. */
const CHECKED_BYTES = 2 ** 14;
/** How long room is kept for the frames behind a parked one. */
const TAIL_MS = 2000;
/** Up to this size, output waits for room in its commit. More would keep its job waiting for too long. */
const ORDINARY_OUTPUT_BYTES = 2 ** 20;

const REMEDIES: Record<Share, string> = {
  state: "Keep less in state and in mailboxes",
  parked: "Replay or drop parked frames",
  completions: "Check that a completer runs and keeps up",
  queued: "Add workers",
  posts: "Check that onMessage succeeds and keeps up, and keep the inputs of tasks small",
};

export function fullError(share: Share): HalfsyncError {
  return new HalfsyncError(
    "HS_FULL",
    `The share of Redis for ${share} is full. ${REMEDIES[share]}, or raise maxmemory.`,
  );
}

/** The ledger as a check sees it, which can count nothing. */
export type LedgerView = Readonly<Omit<Ledger, "update" | "add" | "expectTail">>;

/** What this thread's callbacks may still add to the broker: the usage as last read, and what they have added since. */
export class Ledger {
  /** What the thread's callbacks have sent and is not yet committed, and the most that this may be. */
  uncommittedBytes = 0;
  mostUncommittedBytes = Infinity;
  #usage = emptyUsage();
  /** Room in the parked store that is kept for frames behind a parked one, which are still on their way. */
  #expectedTails: { protocol: string; bytes: number; until: number }[] = [];

  /** The usage must be the caller's own copy. */
  update(usage: Usage): void {
    this.#usage = usage;
  }

  hasEnded(gateway: string): boolean {
    return this.#usage.endedGateways.includes(gateway);
  }

  /** About how much one commit should hold. */
  get commitBytes(): number {
    return callBytes(this.#usage);
  }

  left(share: Share, protocol: string, size: Size): number {
    return roomIn(this.#usage, share, protocol, size);
  }

  add(share: Share, protocol: string, bytes: number): void {
    addUsage(this.#usage, share, protocol, bytes);
  }

  /** A commit holds up to three copies of a state. */
  get #mostStateBytes(): number {
    return Math.floor(largestItem(this.#usage) / 3);
  }

  /**
   * Whether a session may grow by so much, to this size. A connection that `hasEnded` is not held to the share: its
   * close frees all its state, and would otherwise wait behind this event.
   */
  fitsState(protocol: string, growth: number, bytes: number, hasEnded: boolean): boolean {
    const left = this.left("state", protocol, bytes <= SMALL_STATE_BYTES ? "small" : "large");
    const allowed = hasEnded ? Math.max(left, headroom(this.#usage, "ending")) : left;
    return growth <= allowed && bytes <= this.#mostStateBytes;
  }

  /** Why a state of this size does not fit. */
  stateError(bytes: number): HalfsyncError {
    if (bytes <= this.#mostStateBytes) return fullError("state");
    return new TooLargeError("the state of one connection or actor", this.#mostStateBytes, "Keep less in it");
  }

  fullPartFor(post: Post): string | undefined {
    return fullPartFor(this.#usage, post);
  }

  isActorPartFull(part: string): boolean {
    return this.#usage.fullActors.includes(part);
  }

  /** Throws while this inbox or mailbox is full. */
  checkActorPart(part: string): void {
    if (this.isActorPartFull(part)) throw actorFullError(part);
  }

  /** Throws unless a post or a task's input of this size can pass through the broker, and their share has room for the attempt's `total`. */
  checkPosts(protocol: string, bytes: number, total: number, size: Size): void {
    const largest = largestItem(this.#usage);
    if (bytes > largest) throw new TooLargeError("one post, or a task's input or state,", largest, "Make it smaller");
    if (total > this.left("posts", protocol, size)) throw fullError("posts");
  }

  /** Whether an event may be parked. The frames behind a parked one cannot go on, so they may overdraw the share. */
  fitsParked(protocol: string, isBehindFailure: boolean, now: number): boolean {
    const usage = this.#usage;
    if (isBehindFailure) {
      return heldBy(usage, "parked", protocol) < 2 * SHARES.parked * usage.capacity && headroom(usage, "ending") > 0;
    }
    this.#expectedTails = this.#expectedTails.filter(({ until }) => until > now);
    const expected = this.#expectedTails.reduce((sum, tail) => sum + (tail.protocol === protocol ? tail.bytes : 0), 0);
    return this.left("parked", protocol, "large") > expected;
  }

  expectTail(protocol: string, bytes: number, now: number): void {
    if (bytes > 0) this.#expectedTails.push({ protocol, bytes, until: now + TAIL_MS });
  }

  /** Throws unless one attempt's output of this size can be held here, and pass through the broker, now. */
  checkOutput(bytes: number, isForOthers: boolean): void {
    if (bytes <= SMALL_OUTPUT_BYTES) return;
    if (this.uncommittedBytes > this.mostUncommittedBytes) {
      const advice = "They are sent as fast as the gateways take them. Raise HALFSYNC_MAX_BUFFERED_BYTES to hold more";
      throw new HalfsyncError("HS_FULL", `This worker holds as many unsent messages as it may. ${advice}.`);
    }
    const gateways = isForOthers ? this.#usage.gateways : 1;
    const largest = largestItem(this.#usage, gateways);
    if (bytes > largest) throw new TooLargeError("the messages of one callback", largest, "Send them in parts");
    if (bytes <= ORDINARY_OUTPUT_BYTES || canPass(this.#usage, bytes, gateways)) return;
    throw new HalfsyncError(
      "HS_FULL",
      `The callback sent ${bytes} bytes, and Redis has no room to pass them on. Send them in parts, or raise maxmemory.`,
    );
  }

  /**
   * A commit's growth, which is already counted here. Other workers grow the same share, so it comes with the most that
   * the protocol may hold beforehand. A commit that only this thread's own growth precedes is never refused.
   */
  growth(share: Share, protocol: string, bytes: number, mayOverdraw: boolean): Growth {
    const held = heldBy(this.#usage, share, protocol);
    const { capacity } = this.#usage;
    // Each ceiling is a little above the one that this thread has checked, so that a refusal means news.
    const limit = mayOverdraw
      ? { held: capacity, ceiling: ceilingOf(capacity, "ending") + 0.02 }
      : {
          held: Math.ceil(held + Math.max(0, this.left(share, protocol, "small"))),
          ceiling: ceilingOf(capacity, "small") + 0.02,
        };
    return { share, bytes, limit: bytes >= CHECKED_BYTES ? limit : undefined };
  }
}
