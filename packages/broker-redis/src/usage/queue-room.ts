import { addUsage, canPass, type OutgoingBatch, type RunSize, roomIn, type Usage } from "@halfsync/broker";
import type { Log } from "@halfsync/host";
import { sleep } from "@halfsync/host/clock";
import { JOB_BYTES } from "@halfsync/wire/limits";
import type { RedisConnection } from "../connection/connection.ts";
import { readUsage } from "./usage.ts";

/** Other gateways fill the same queues, so the usage is read again after all of them could have added this part of the capacity. */
const PART_BETWEEN_READS = 1 / 128;
const LEAST_BYTES_BETWEEN_READS = 2 ** 18;
const FULL_READ_MS = 20;
const WARN_MS = 60_000;

/** A gateway's view of how much each protocol may still queue. */
export class QueueRoom {
  /** Undefined until Redis has been reached. */
  usage: Usage | undefined;
  readonly #connection: RedisConnection;
  readonly #log: Log;
  readonly #onRead: () => void;
  readonly #warnedAt = new Map<string, number>();
  #unseenBytes = 0;
  #isReadDue = false;

  constructor(connection: RedisConnection, log: Log, onRead: () => void) {
    this.#connection = connection;
    this.#log = log;
    this.#onRead = onRead;
  }

  has(protocol: string, size: RunSize, runBytes: number): boolean {
    const { usage } = this;
    if (usage && roomIn(usage, "queued", protocol, size) > 0 && canPass(usage, runBytes)) return true;
    if (usage && this.#unseenBytes === 0) this.#warn(protocol);
    if (!this.#isReadDue) void this.#readSoon();
    return false;
  }

  /** Counts batches that are about to be queued. Returns whether to `read` behind them. */
  add(batches: OutgoingBatch[]): boolean {
    for (const { protocol, blob } of batches) {
      if (this.usage) addUsage(this.usage, "queued", protocol, blob.length + JOB_BYTES);
      this.#unseenBytes += blob.length + JOB_BYTES;
    }
    const { capacity = 0, gateways = 1 } = this.usage ?? {};
    const ownPart = (capacity * PART_BETWEEN_READS) / Math.max(1, gateways);
    return this.#unseenBytes >= Math.max(LEAST_BYTES_BETWEEN_READS, ownPart);
  }

  /** It shares a connection with the batches, so it sees all that were sent before it. */
  async read(): Promise<void> {
    const seenBytes = this.#unseenBytes;
    const usage = await this.#connection.tryOnce(() => readUsage(this.#connection));
    if (usage) {
      this.usage = usage;
      this.#unseenBytes = Math.max(0, this.#unseenBytes - seenBytes);
    }
    this.#onRead();
  }

  async #readSoon(): Promise<void> {
    this.#isReadDue = true;
    await sleep(FULL_READ_MS);
    this.#isReadDue = false;
    if (!this.#connection.isClosed) await this.read();
  }

  #warn(protocol: string): void {
    const now = performance.now();
    if (now - (this.#warnedAt.get(protocol) ?? -Infinity) < WARN_MS) return;
    this.#warnedAt.set(protocol, now);
    this.#log.warn(
      { protocol },
      "Redis is nearly full for this protocol; its frames wait in the gateway until workers catch up",
    );
  }
}
