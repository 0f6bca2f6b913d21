import type { Clock } from "@halfsync/host/clock";
import type { Connection } from "./connection.ts";

/** A connection is not read while its waiting events take more than this. */
const PER_CONNECTION = 2 ** 19;
/** What each connection may hold however full the gateway is, so that a flood never shuts out a quiet client. */
export const ALLOWANCE = 2 ** 12;
const FINISHERS = 16;
/** While the gateway is full: how long a large frame may pause on its way in, and how long a finisher may take. */
const STALL_MS = 5000;
const FINISH_MS = 30_000;

/**
 * Bounds the memory that input takes, by pausing sockets.
 *
 * Whole events drain by themselves, but a gateway full of half frames would wait for ever. So when it is full, a few
 * connections at a time may finish their frames, and one that stalls in the middle of a large frame is closed.
 */
export class Budget {
  readonly paused = new Set<Connection>();
  readonly #limit: number;
  readonly #clock: Clock;
  /** Those with more than their allowance in a half frame, longest first. */
  readonly #halfway = new Set<Connection>();
  readonly #finishers = new Map<Connection, number>();
  #whole = 0;
  #partial = 0;

  constructor(limit: number, clock: Clock) {
    this.#limit = limit;
    this.#clock = clock;
  }

  get used(): number {
    return this.#whole + this.#partial;
  }

  get isFull(): boolean {
    return this.used >= this.#limit;
  }

  /** Counts what the connection holds now, and pauses or resumes it. */
  review(connection: Connection): void {
    const { inbox, partial } = connection;
    this.#whole += inbox.size - connection.chargedWhole;
    this.#partial += partial - connection.chargedPartial;
    if (partial > ALLOWANCE && partial >= connection.chargedPartial) {
      this.#halfway.add(connection);
    } else if (connection.chargedPartial > ALLOWANCE) {
      this.#halfway.delete(connection);
      this.#finishers.delete(connection);
    }
    connection.chargedWhole = inbox.size;
    connection.chargedPartial = partial;

    const mustPause = !this.#mayRead(connection);
    if (mustPause === connection.isPaused) return;
    connection.isPaused = mustPause;
    if (mustPause) {
      this.paused.add(connection);
      connection.link.pause();
    } else {
      this.paused.delete(connection);
      connection.activeAt = this.#clock.now();
      connection.link.resume();
    }
  }

  /** Called many times a second. */
  sweep(): void {
    if (this.isFull) this.#unjam();
    for (const connection of this.paused) this.review(connection);
  }

  #mayRead(connection: Connection): boolean {
    const { inbox } = connection;
    // An ending connection is read and ignored, so that its end is seen, and unread bytes cause no reset.
    if (connection.reason !== undefined) return true;
    if (inbox.fault !== undefined || inbox.size >= PER_CONNECTION) return false;
    if (!this.isFull || this.#finishers.has(connection)) return true;
    return inbox.size < ALLOWANCE && connection.partial <= ALLOWANCE;
  }

  #unjam(): void {
    const now = this.#clock.now();
    // If whole events are what fills the budget, more of them would not help.
    const mayAdmit = this.#whole < this.#limit / 2;
    for (const connection of this.#halfway) {
      const isOverdue = now - (this.#finishers.get(connection) ?? now) > FINISH_MS;
      if (isOverdue || (!connection.isPaused && now - connection.activeAt > STALL_MS)) {
        connection.abort("slow");
      } else if (mayAdmit && this.#finishers.size < FINISHERS && connection.isPaused && connection.inbox.count === 0) {
        this.#finishers.set(connection, now);
      }
    }
  }
}
