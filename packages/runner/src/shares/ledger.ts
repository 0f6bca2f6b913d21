import {
  ACTOR_PART,
  actorFullError,
  addHops,
  addUsage,
  callBytes,
  canPass,
  ceilingOf,
  emptyUsage,
  fullPartFor,
  type Growth,
  headroom,
  heldBy,
  isAllStalled,
  largestItem,
  type RunNote,
  roomIn,
  SHARES,
  type Share,
  type Size,
  type Stalled,
  type Usage,
} from "@halfsync/broker";
import { HalfsyncError } from "@halfsync/errors";
import { actorId, MOST_HOPS, type Post, type RoomNeed, weightOf } from "@halfsync/wire";
import { PASSING_PART, SMALL_OUTPUT_BYTES } from "@halfsync/wire/limits";
import { TooLargeError } from "../recovery/failure.ts";

/** A session up to this size may still grow when larger ones may not. */
const SMALL_STATE_BYTES = 2 ** 10;
/** A commit may hold a state as a record, in a report, and with the rest of its run. */
const STATE_COPIES = 3;
/** Redis checks a commit's growth again only from this size on. Less cannot overshoot a share by much. */
const CHECKED_BYTES = 2 ** 14;
/** A bounded overdraft is this part of the share. */
const OVERDRAFT_PART = 1 / 8;
/** Posts that multiply may add this part of its limit to an inbox before its weight is read again. */
const UNSEEN_PART = 1 / 4;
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

/** An attempt's posts do not fit now. */
export class NoRoomForPosts extends HalfsyncError {
  readonly need: RoomNeed;

  constructor(need: RoomNeed) {
    super("HS_FULL", (need.inbox ? actorFullError(need.inbox) : fullError("posts")).message);
    this.need = need;
  }
}

/**
 * How far an event may pass the limits on state and mailboxes. It must never wait for room that only something behind it
 * can free. That is "bounded" with acks or cancels behind it, and "ending" with a close, which frees all that it adds.
 */
export type Overdraft = "none" | "bounded" | "ending";

/** Something whose overdraft is read only when it is short of room, since finding out may be slow. */
export interface Borrower {
  readonly overdraft: Overdraft;
  /** A connection has one. */
  readonly id?: string;
}

export const NO_OVERDRAFT: Borrower = { overdraft: "none" };

/** The ledger as a check sees it, which can count nothing. */
export type LedgerView = Readonly<Omit<Ledger, "update" | "add" | "addPost" | "expectTail">>;

/** What this thread's callbacks may still add to the broker: the usage as last read, and what they have added since. */
export class Ledger {
  /** What the thread's callbacks have sent and is not yet committed, and the most that this may be. */
  uncommittedBytes = 0;
  mostUncommittedBytes = Infinity;
  #usage = emptyUsage();
  /** Room in the parked store that is kept for frames behind a parked one, which are still on their way. */
  #expectedTails: { protocol: string; bytes: number; until: number }[] = [];

  /** By inbox, what posts beyond their reserves have added since the usage was read. */
  readonly #unseen = new Map<string, number>();

  /** The usage must be the caller's own copy. */
  update(usage: Usage): void {
    this.#usage = usage;
    this.#unseen.clear();
  }

  /** The note that holds for every run of a gateway that has ended. */
  noteForAll(gateway: string): Omit<RunNote, "bytesBehind"> | undefined {
    const ended = this.#usage.endedGateways.get(gateway);
    return ended && { hasEnded: true, ...(!ended.hasLeftovers && { closeReason: "gateway-lost" }) };
  }

  /** About how much one commit should hold. */
  get commitBytes(): number {
    return callBytes(this.#usage);
  }

  left(share: Share, protocol: string, size: Size): number {
    return roomIn(this.#usage, share, protocol, size);
  }

  add(share: Share, protocol: string, bytes: number, hops = 0): void {
    addUsage(this.#usage, share, protocol, bytes);
    if (share === "posts") addHops(this.#usage, protocol, hops, bytes);
  }

  addPost({ protocol, actor, hops = 0, event }: Post): void {
    this.add("posts", protocol, weightOf(event.length), hops);
    if (hops <= MOST_HOPS) return;
    const { capacity, fullActors } = this.#usage;
    const inbox = `inbox:${actorId(protocol, actor)}`;
    const bytes = (this.#unseen.get(inbox) ?? 0) + weightOf(event.length);
    this.#unseen.set(inbox, bytes);
    if (bytes >= capacity * ACTOR_PART * UNSEEN_PART && !fullActors.includes(inbox)) fullActors.push(inbox);
  }

  get #mostStateBytes(): number {
    return Math.floor(largestItem(this.#usage) / STATE_COPIES);
  }

  /** Whether a session or an actor may grow by so much, to this size. */
  fitsState(protocol: string, growth: number, bytes: number, borrower: Borrower): boolean {
    if (bytes > this.#mostStateBytes) return false;
    const left = this.left("state", protocol, bytes <= SMALL_STATE_BYTES ? "small" : "large");
    if (growth <= left) return true;
    const { overdraft } = borrower;
    if (overdraft !== "ending") return overdraft === "bounded" && growth <= this.#withOverdraft(left);
    // Its commit would wait for ever for room to pass.
    if (!canPass(this.#usage, STATE_COPIES * bytes)) return false;
    if (growth <= headroom(this.#usage, "ending")) return true;
    // The commit settles which of the connections that several workers have chosen goes on.
    this.#usage.lastResort ||= borrower.id ?? "";
    return this.#usage.lastResort === borrower.id;
  }

  /** Throws unless the share for state has room for messages of this size in mailboxes. */
  checkMail(protocol: string, bytes: number, borrower: Borrower): void {
    const left = this.left("state", protocol, "large");
    if (bytes > left && (borrower.overdraft === "none" || bytes > this.#withOverdraft(left))) throw fullError("state");
  }

  #withOverdraft(left: number): number {
    return Math.min(left + this.#usage.capacity * SHARES.state * OVERDRAFT_PART, headroom(this.#usage, "ending"));
  }

  /** Why a state of this size does not fit. */
  stateError(bytes: number): HalfsyncError {
    if (bytes <= this.#mostStateBytes) return fullError("state");
    return new TooLargeError("the state of one connection or actor", this.#mostStateBytes, "Keep less in it");
  }

  fullPartFor(post: Post): string | undefined {
    return fullPartFor(this.#usage, post);
  }

  /** With an overdraft, a mailbox is full only at twice its limit. */
  isActorPartFull(part: string, borrower = NO_OVERDRAFT): boolean {
    const { fullActors } = this.#usage;
    if (!fullActors.includes(part)) return false;
    return borrower.overdraft === "none" || fullActors.includes(part.replace(/^mailbox:/, "overdraft:"));
  }

  /** Throws while this inbox or mailbox is full. */
  checkActorPart(part: string, borrower = NO_OVERDRAFT): void {
    if (this.isActorPartFull(part, borrower)) throw actorFullError(part);
  }

  /** Throws unless a post or a task's input of this size can pass through the broker, and their share has room for the attempt's `total`. */
  checkPosts(protocol: string, bytes: number, total: number, size: Size, hops = 0): void {
    const largest = largestItem(this.#usage);
    if (bytes > largest) throw new TooLargeError("one post, or a task's input or state,", largest, "Make it smaller");
    if (total > roomIn(this.#usage, "posts", protocol, size, hops))
      throw new NoRoomForPosts({ protocol, bytes: total });
  }

  /** Whether posts of so many hops, which had this need, would fit now. */
  meets({ protocol, bytes, inbox }: RoomNeed, hops: number): boolean {
    return inbox ? !this.isActorPartFull(inbox) : bytes <= roomIn(this.#usage, "posts", protocol, "large", hops);
  }

  /** The stalled actors, if nothing else is left that could make room for them. */
  get allStalled(): Stalled | undefined {
    return isAllStalled(this.#usage) ? this.#usage.stalled : undefined;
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
    const lastResort = mayOverdraw && bytes > 0 ? this.#usage.lastResort : "";
    // Each ceiling is a little above the one that this thread has checked, so that a refusal means news.
    const limit = mayOverdraw
      ? { held: capacity, ceiling: lastResort ? PASSING_PART : ceilingOf(capacity, "ending") + 0.02 }
      : {
          held: Math.ceil(held + Math.max(0, this.left(share, protocol, "small"))),
          ceiling: ceilingOf(capacity, "small") + 0.02,
        };
    return { share, bytes, limit: bytes >= CHECKED_BYTES || lastResort ? { ...limit, lastResort } : undefined };
  }
}
