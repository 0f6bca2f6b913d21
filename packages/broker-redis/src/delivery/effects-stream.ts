import { emptyUsage, SHARES, type Usage } from "@halfsync/broker";
import {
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
  readonly #gateway: string;
  readonly #control: RedisConnection;
  readonly #reading: RedisConnection;
  readonly #reader: StreamReader;
  readonly #usage: () => Usage | undefined;
  #isCongested = false;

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

  /** The id of the last entry that was handed on. */
  get cursor(): string {
    return this.#reader.cursor;
  }

  /** How many bytes had been written to the stream by the end of that entry. */
  get offset(): number {
    return this.#reader.offset;
  }

  follow(onEntry: (kind: string, value: Buffer) => void): Promise<void> {
    return this.#reader.follow(onEntry, () => this.acknowledge());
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
    this.#reader.trimBytes = Math.max(LEAST_TRIM_BYTES, large * TRIM_PART);
    const args = { gateway: this.#gateway, firstUnread: this.#reader.firstUnread, read: this.offset, small, large };
    return this.#control.tryOnce(() => this.#control.script("delivery/acknowledge", args));
  }

  close(): void {
    this.#reading.close();
  }
}
