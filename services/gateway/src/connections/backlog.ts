import type { Clock } from "@halfsync/host/clock";
import type { Connection } from "./connection.ts";

/** A connection's next run waits while it has this much unsent, so a client's own requests only slow it down. */
const THROTTLE_BYTES = 2 ** 18;
/** Others cannot be slowed down for one reader's sake, so it is closed when this much of theirs is unsent. */
const FOREIGN_BYTES = 2 ** 23;
/** How long a peer may take nothing at all: as a rule, and while the gateway's budget is used up. */
const STALL_MS = 30_000;
const STALL_WHEN_FULL_MS = 1000;

/** Bounds the memory that output takes: it throttles slow readers, and closes those that will not read. */
export class Backlog {
  used = 0;
  readonly #limit: number;
  readonly #clock: Clock;
  readonly #behind = new Set<Connection>();

  constructor(limit: number, clock: Clock) {
    this.#limit = limit;
    this.#clock = clock;
  }

  throttles({ output }: Connection): boolean {
    return output.unsent > (this.used < this.#limit ? THROTTLE_BYTES : 0);
  }

  isHopeless(connection: Connection): boolean {
    this.review(connection);
    return connection.output.foreign > FOREIGN_BYTES;
  }

  /** Counts what the connection's link holds now. */
  review(connection: Connection): void {
    const { output, link } = connection;
    const { unsent } = link;
    output.foreign = Math.min(output.foreign, unsent);
    if (unsent === output.unsent) return;
    if (output.unsent === 0) {
      this.#behind.add(connection);
      output.progress = link.progress;
      output.progressAt = this.#clock.now();
    } else if (unsent === 0) {
      this.#behind.delete(connection);
    }
    this.used += unsent - output.unsent;
    output.unsent = unsent;
  }

  /** Called many times a second. */
  sweep(): void {
    const now = this.#clock.now();
    for (const connection of this.#behind) {
      const { output, link } = connection;
      if (link.progress !== output.progress) {
        output.progress = link.progress;
        output.progressAt = now;
      }
      // Even in a full gateway, one that holds well under its share is spared the short deadline.
      const isInTheWay = this.used > this.#limit && output.unsent > this.#limit / this.#behind.size / 2;
      if (now - output.progressAt > (isInTheWay ? STALL_WHEN_FULL_MS : STALL_MS)) connection.abort("slow");
      connection.onDrain();
    }
  }
}
