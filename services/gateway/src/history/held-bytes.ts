import type { EncodedMessages } from "@halfsync/wire";
import { FOREIGN_BYTES } from "@halfsync/wire/limits";

/** What it takes to hold a message for one more connection. */
const REFERENCE_BYTES = 64;

/** Counts the live messages that wait behind replays. A broadcast's bytes are shared, and so are counted once. */
export class HeldBytes {
  readonly #limit: number;
  readonly #holders = new Map<EncodedMessages, number>();
  #total = 0;

  constructor(limit: number) {
    this.#limit = limit;
  }

  /** Counts one more holder, or one less. Returns the change for that connection. */
  count(messages: EncodedMessages, change: 1 | -1): number {
    const holders = (this.#holders.get(messages) ?? 0) + change;
    if (holders === 0) this.#holders.delete(messages);
    else this.#holders.set(messages, holders);
    this.#total += change * (REFERENCE_BYTES + (holders === (change > 0 ? 1 : 0) ? messages.bytes.length : 0));
    return change * (REFERENCE_BYTES + messages.bytes.length);
  }

  /** Whether one of so many connections holds too much. At the limit that is half the average. */
  isTooMuch(bytes: number, connections: number): boolean {
    return bytes > FOREIGN_BYTES || (this.#total > this.#limit && bytes > this.#limit / connections / 2);
  }
}
