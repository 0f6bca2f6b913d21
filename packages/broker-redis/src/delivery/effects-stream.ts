import { emptyUsage, SHARES, type Usage } from "@halfsync/broker";
import {
  ENTRY_BYTES,
  LARGE_WINDOW_PART,
  LEAST_TRIM_BYTES,
  LEAST_WINDOW_BYTES,
  MOST_LARGE_WINDOW_BYTES,
  TRIM_PART,
} from "@halfsync/wire/limits";
import type { RedisConnection } from "../connection/connection.ts";
import { StreamReader } from "./stream-reader.ts";

/** A gateway's stream of effects, and the window that says how much more workers may add to it. */
export class EffectsStream {
  /** The id of the last entry that was handed on. Redis's replicas have it, so trims and audits may rest on it. */
  cursor = "0-0";
  /** How many bytes had been written to the stream by the end of the last entry that said so. */
  offset = 0;
  readonly #gateway: string;
  readonly #control: RedisConnection;
  readonly #reading: RedisConnection;
  readonly #reader: StreamReader;
  readonly #usage: () => Usage | undefined;
  #isCongested = false;
  /** How much it lets gather before it trims. */
  #trimBytes = LEAST_TRIM_BYTES;

  constructor(
    gateway: string,
    connect: () => RedisConnection,
    control: RedisConnection,
    usage: () => Usage | undefined,
  ) {
    this.#gateway = gateway;
    this.#control = control;
    this.#reading = connect();
    this.#reader = new StreamReader(this.#reading, control.key("gateway", gateway, "effects"));
    this.#usage = usage;
  }

  follow(onEntry: (kind: string, value: Buffer) => void): Promise<void> {
    let untrimmed = 0;
    return this.#reader.follow(onEntry, {
      read: (after) => after(this.cursor),
      pass: ([id, [, value, , end]]) => {
        this.cursor = id.toString();
        if (end) this.offset = Number(end.toString());
        untrimmed += value.length + ENTRY_BYTES;
      },
      onWritten: (count) => {
        if (untrimmed <= (count > 0 ? this.#trimBytes : 0)) return;
        untrimmed = 0;
        void this.acknowledge();
      },
    });
  }

  setCongested(isCongested: boolean): void {
    if (isCongested === this.#isCongested) return;
    this.#isCongested = isCongested;
    void this.acknowledge();
  }

  /** Trims the stream, and moves the window on. */
  acknowledge(): Promise<unknown> {
    const { capacity, gateways } = this.#usage() ?? emptyUsage(0);
    const small = Math.max(LEAST_WINDOW_BYTES, Math.floor((capacity * SHARES.effects) / Math.max(1, gateways)));
    const large = this.#isCongested ? 0 : Math.min(MOST_LARGE_WINDOW_BYTES, Math.floor(small * LARGE_WINDOW_PART));
    this.#trimBytes = Math.max(LEAST_TRIM_BYTES, large * TRIM_PART);
    const firstUnread = this.cursor.replace(/\d+$/, (sequence) => String(Number(sequence) + 1));
    const args = { gateway: this.#gateway, firstUnread, read: this.offset, small, large };
    return this.#control.tryOnce(() => this.#control.script("delivery/acknowledge", args));
  }

  close(): void {
    this.#reading.close();
  }
}
