import { type ActorOp, MOST_HOPS, type Post, pushPosts, weightOf } from "@halfsync/wire";
import { type Borrower, type Ledger, type LedgerView, NoRoomForPosts } from "../shares/ledger.ts";

const MAILBOX = "mailbox:";

/** What decides whether an attempt's posts may pass. */
export interface Poster extends Borrower {
  /** How much its own event frees in the queues. */
  readonly freedBytes: number;
  /** Whether it may add to this actor's full mailbox, since its later events can wait for that to drain. */
  canPauseFor(actorId: string): boolean;
}

/** A run's posts to actors. As with its other effects, an attempt stages them, and they are kept if it succeeds. */
export class PostBuffer {
  #staged: Post[] = [];
  #kept: Post[] = [];

  stage(post: Post): void {
    this.#staged.push(post);
  }

  discard(): void {
    this.#staged = [];
  }

  /**
   * Throws unless the queues have room. Posts up to the size that the attempt frees always pass. A full inbox stops only
   * those that multiply far from their origin. A full mailbox fails the attempt, unless its sender can be paused instead.
   * Returns the full inbox or mailbox that the sender should pause for, if any.
   */
  check(ledger: LedgerView, poster: Poster): string | undefined {
    const { freedBytes } = poster;
    const excess = this.#staged.reduce((sum, { event }) => sum + weightOf(event.length), -freedBytes);
    let fullPart: string | undefined;
    for (const post of this.#staged) {
      const { protocol, kind, hops = 0, event } = post;
      const size = freedBytes > 0 && hops === 0 ? "small" : "large";
      if (excess > 0) ledger.checkPosts(protocol, event.length, excess, size, hops);
      // Once it is accepted, a delivery waits for nothing.
      if (kind === "deliver") ledger.checkMail(protocol, event.length, poster);
      const part = ledger.fullPartFor(post);
      if (!part) continue;
      const mailbox = part.startsWith(MAILBOX) ? part.slice(MAILBOX.length) : undefined;
      if (!mailbox && excess > 0 && hops > MOST_HOPS) throw new NoRoomForPosts({ protocol, bytes: 0, inbox: part });
      if (mailbox && !poster.canPauseFor(mailbox)) ledger.checkActorPart(part, poster);
      else if (!fullPart?.startsWith(MAILBOX)) fullPart = part;
    }
    return fullPart;
  }

  /** Returns the size of what it keeps. */
  keep(ledger: Ledger): number {
    let bytes = 0;
    for (const post of this.#staged) {
      ledger.addPost(post);
      bytes += post.event.length;
      this.#kept.push(post);
    }
    this.#staged = [];
    return bytes;
  }

  takeInto(ops: ActorOp[]): void {
    pushPosts(ops, this.#kept);
    this.#kept = [];
  }
}
