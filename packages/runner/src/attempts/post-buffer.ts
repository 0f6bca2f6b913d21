import { type ActorOp, type Post, pushPosts, weightOf } from "@halfsync/wire";
import type { Ledger, LedgerView } from "../shares/ledger.ts";

const MAILBOX = "mailbox:";

/** What decides whether an attempt's posts may pass. */
export interface Poster {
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
   * Throws unless the queues have room. Posts up to the size that the attempt frees always pass, so that actors cannot
   * deadlock. A full inbox never fails the attempt. A full mailbox does, unless its sender can be paused instead.
   * Returns the full inbox or mailbox that the attempt adds to, if any.
   */
  check(ledger: LedgerView, poster: Poster): string | undefined {
    const { freedBytes } = poster;
    const size = freedBytes > 0 ? "small" : "large";
    let fullPart: string | undefined;
    let excess = -freedBytes;
    for (const post of this.#staged) {
      excess += weightOf(post.event.length);
      if (excess > 0) ledger.checkPosts(post.protocol, post.event.length, excess, size);
      const part = ledger.fullPartFor(post);
      if (part && !fullPart?.startsWith(MAILBOX)) fullPart = part;
    }
    if (fullPart?.startsWith(MAILBOX) && !poster.canPauseFor(fullPart.slice(MAILBOX.length)))
      ledger.checkActorPart(fullPart);
    return fullPart;
  }

  /** Returns the size of what it keeps. */
  keep(ledger: Ledger): number {
    let bytes = 0;
    for (const post of this.#staged) {
      ledger.add("posts", post.protocol, weightOf(post.event.length));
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
