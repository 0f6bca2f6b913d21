import { callBytes, closingSize, roomIn } from "@halfsync/broker";
import type { Log } from "@halfsync/host";
import { oneAtATime } from "@halfsync/host/one-at-a-time";
import { connectionId, encodeBatch, inputQueue } from "@halfsync/wire";
import type { RedisConnection } from "../connection/connection.ts";
import { readRecords } from "../sessions/records.ts";
import { slices } from "../slices.ts";
import { readUsage } from "../usage/usage.ts";
import { forgetUsers } from "../users/user-listing.ts";
import { BusyConnections } from "./busy-connections.ts";
import { type FinalRun, finalRun } from "./final-run.ts";

const STEP = { items: 200, bytes: 2 ** 19 };
/** A pass ends once it has read this much that its protocols had no room for. */
const MOST_UNQUEUED_BYTES = 2 ** 22;
/** What is known of a gateway's batches is forgotten when this process has not reaped it for so long. */
const FORGET_MS = 10_000;

/**
 * Cleans up after a gateway whose lease has ended: its receipts settle, and each connection gets its close as soon as its
 * own queued events are handled and its protocol has room. Every step is safe to repeat or to break off, so passes are
 * made until nothing is left.
 */
export class Reaper {
  readonly #redis: RedisConnection;
  readonly #log: Log;
  /** What makes a pass for each lost gateway. */
  readonly #passes = new Map<string, () => Promise<void>>();

  constructor(redis: RedisConnection, log: Log) {
    this.#redis = redis;
    this.#log = log;
  }

  reap(gateway: string): Promise<void> {
    const pass = this.#passes.get(gateway) ?? this.#passFor(gateway);
    this.#passes.set(gateway, pass);
    return pass();
  }

  #passFor(gateway: string): () => Promise<void> {
    const busy = new BusyConnections(this.#redis, gateway);
    let forgetting: NodeJS.Timeout | undefined;
    return oneAtATime(async () => {
      clearTimeout(forgetting);
      await this.#pass(gateway, busy);
      forgetting = setTimeout(() => this.#passes.delete(gateway), FORGET_MS).unref();
    });
  }

  async #pass(gateway: string, busy: BusyConnections): Promise<void> {
    await this.#redis.tryOnce(async () => {
      for (const owed of slices(await this.#fieldsOf(gateway, "owed"), STEP)) {
        await this.#redis.script("delivery/report", { gateway, reports: owed.map((id) => [id, ""]) });
      }
      await this.#closeConnections(gateway, busy);
      await forgetUsers(this.#redis, gateway);
      const isGone = await this.#redis.script("recovery/remove-gateway", { gateway });
      if (isGone) this.#log.info({ gateway }, "wound up a gateway that had ended");
    });
  }

  /** The order of the reads matters: a connection that was not busy then has a final record now. */
  async #closeConnections(gateway: string, busyConnections: BusyConnections): Promise<void> {
    let number = Number(await this.#redis.client.get(this.#redis.key("gateway", gateway, "last-batch")));
    const busy = await busyConnections.read();
    const known = new Set([
      ...(await this.#fieldsOf(gateway, "leftovers")),
      ...(await this.#fieldsOf(gateway, "sessions")),
    ]);
    const due = [...known].filter((connection) => !busy.has(Number(connection)));
    // Each pass begins elsewhere, so that a protocol with no room does not hide the others' connections.
    const start = Math.floor(Math.random() * due.length);
    let unqueuedBytes = 0;
    let { closingBytes } = busyConnections;

    for await (const finals of this.#finalRuns(gateway, [...due.slice(start), ...due.slice(0, start)])) {
      const usage = await readUsage(this.#redis);
      const isLastResort = ({ connection }: FinalRun) => connectionId(gateway, connection) === usage.lastResort;
      for (const group of Map.groupBy(finals, (final) => isLastResort(final) || final.protocol).values()) {
        const [first] = group as [FinalRun];
        const { protocol } = first;
        const size = isLastResort(first) ? "lastResort" : closingSize(closingBytes, callBytes(usage));
        const runs = group.flatMap(({ run }) => run ?? []);
        const blob = runs.length > 0 ? encodeBatch({ gateway, number: number + 1, protocol, runs }) : "";
        if (blob !== "" && roomIn(usage, "queued", protocol, size) <= 0) {
          unqueuedBytes += blob.length;
          continue;
        }
        if (blob !== "") number++;
        closingBytes += blob.length;
        const batch = blob === "" ? undefined : { number, queue: inputQueue(protocol), blob, isBacklog: true };
        const args = { gateway, connections: group.map(({ connection }) => connection), batch };
        if (!(await this.#redis.script("recovery/enqueue-final-runs", args))) return;
      }
      if (unqueuedBytes > MOST_UNQUEUED_BYTES) return;
    }
  }

  /** Reads the connections' records and leftovers, a bounded amount at a time. */
  async *#finalRuns(gateway: string, connections: string[]): AsyncGenerator<FinalRun[]> {
    const leftoversKey = this.#redis.key("gateway", gateway, "leftovers");
    for (const some of slices(connections, STEP)) {
      const sizes = await this.#redis.script<number[]>("recovery/sizes", { gateway, connections: some });
      for (const step of slices(some, STEP, (_, at) => sizes[at] ?? 0)) {
        const [records, leftovers] = await Promise.all([
          readRecords(this.#redis, gateway, step),
          this.#redis.client.hmgetBuffer(leftoversKey, ...step),
        ]);
        yield step.map((connection, at) => finalRun(Number(connection), records[at], leftovers[at]));
      }
    }
  }

  #fieldsOf(gateway: string, name: string): Promise<string[]> {
    return this.#redis.client.hkeys(this.#redis.key("gateway", gateway, name));
  }
}
