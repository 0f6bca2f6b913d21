import type { EncodedMessages } from "@halfsync/wire";
import type { OutputAccount, OutputLimit } from "../flow-control/output-limit.ts";
import type { Link } from "./link.ts";

const LARGE_BYTES = 2 ** 15;

/** Is told, for each recipient, whether its socket took a message. */
export interface WriteListener {
  onWritten(connection: string, isWritten: boolean): void;
}

/** What a connection is to write at the end of this turn. */
export class Outbox {
  #outgoing: EncodedMessages[] | undefined;
  #listeners: WriteListener[] | undefined;
  #foreignBytes = 0;

  get isEmpty(): boolean {
    return this.#outgoing === undefined;
  }

  add(messages: EncodedMessages, isForeign: boolean, listener?: WriteListener): void {
    if (this.#outgoing) this.#outgoing.push(messages);
    else this.#outgoing = [messages];
    if (isForeign) this.#foreignBytes += messages.bytes.length;
    if (!listener) return;
    this.#listeners ??= [];
    this.#listeners.push(listener);
  }

  /**
   * Writes what was added, or with no link fails it. The limit counts each buffer that the link may share with others.
   * Returns how many of the bytes came from other senders.
   */
  flush(
    connection: { readonly id: string },
    link: Link | undefined,
    limit: OutputLimit,
    account: OutputAccount,
  ): number {
    const outgoing = this.#outgoing;
    const listeners = this.#listeners;
    const foreignBytes = this.#foreignBytes;
    if (!outgoing) return 0;
    this.#outgoing = this.#listeners = undefined;
    this.#foreignBytes = 0;
    const onWritten =
      listeners &&
      ((isWritten: boolean) => {
        for (const listener of listeners) listener.onWritten(connection.id, isWritten);
      });
    if (!link) {
      onWritten?.(false);
      return 0;
    }
    // Small messages are joined into one write. A large one is written alone, so that no recipient gets a copy of it.
    for (let start = 0, end = 1; start < outgoing.length; start = end++) {
      if (!isLarge(outgoing[start])) while (end < outgoing.length && !isLarge(outgoing[end])) end++;
      const isAll = start === 0 && end === outgoing.length;
      const buffer = link.write(
        isAll ? outgoing : outgoing.slice(start, end),
        end === outgoing.length ? onWritten : undefined,
      );
      if (buffer) limit.hold(account, buffer);
    }
    return foreignBytes;
  }
}

const isLarge = (messages: EncodedMessages | undefined) => (messages?.bytes.length ?? 0) >= LARGE_BYTES;
