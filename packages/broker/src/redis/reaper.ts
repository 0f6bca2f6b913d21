import type { Log } from "@halfsync/host";
import { type LastRun, lastRun } from "../last-run.ts";
import { decodeBatch, encodeBatch } from "../wire/batch.ts";
import { inputQueue } from "../wire/ids.ts";
import { readProgress } from "../wire/progress.ts";
import { type Link, pushList } from "./link.ts";
import { batchId, readJob } from "./payloads.ts";

const CONNECTIONS_PER_STEP = 100;

/**
 * Winds up a gateway whose lease has ended: its receipts settle, and each connection gets its close as soon as its own
 * queued events are handled. Every step is safe to repeat or to break off, so passes are made until nothing is left.
 */
export class Reaper {
  readonly #link: Link;
  readonly #log: Log;
  readonly #reaping = new Set<string>();

  constructor(link: Link, log: Log) {
    this.#link = link;
    this.#log = log;
  }

  async reap(gateway: string): Promise<void> {
    if (this.#reaping.has(gateway)) return;
    this.#reaping.add(gateway);
    await this.#link.attempt(async () => {
      for await (const owed of this.#scan(gateway, "owed")) {
        await this.#link.script(
          "report",
          pushList([gateway], owed, (id) => [id, ""]),
        );
      }
      await this.#closeConnections(gateway);
      if (await this.#link.script("forget", [gateway]))
        this.#log.info({ gateway }, "wound up a gateway that had ended");
    });
    this.#reaping.delete(gateway);
  }

  /** The order of the reads matters: a connection that was not busy then has a final record now. */
  async #closeConnections(gateway: string): Promise<void> {
    const { redis } = this.#link;
    const key = (name: string) => this.#link.key("gateway", gateway, name);
    let number = Number(await redis.get(key("last-batch")));
    const busy = await this.#busyConnections(gateway);

    for (const source of ["leftovers", "sessions"]) {
      for await (const found of this.#scan(gateway, source)) {
        const connections = [...new Set(found)].filter((connection) => !busy.has(Number(connection)));
        if (connections.length === 0) continue;
        for (const connection of connections) busy.add(Number(connection));
        const records = await redis.hmgetBuffer(key("sessions"), ...connections);
        const leftovers = await redis.hmgetBuffer(key("leftovers"), ...connections);
        const lasts = connections.map((connection, at) => lastRun(Number(connection), records[at], leftovers[at]));
        for (const [protocol, group] of Map.groupBy(lasts, (last) => last.protocol)) {
          if (!(await this.#bury(gateway, protocol === "" ? number : ++number, protocol, group))) return;
        }
      }
    }
  }

  #bury(gateway: string, number: number, protocol: string, lasts: LastRun[]): Promise<number> {
    const runs = lasts.flatMap(({ run }) => run ?? []);
    const blob = runs.length > 0 ? encodeBatch({ gateway, number, protocol, runs }) : "";
    const args = pushList([gateway, number, inputQueue(protocol), blob], lasts, (last) => [last.connection]);
    return this.#link.script("bury", args);
  }

  /** The connections that still have a run in a queue or on a worker. */
  async #busyConnections(gateway: string): Promise<Set<number>> {
    const { redis } = this.#link;
    const busy = new Set<number>();
    const batches = await redis.hgetall(this.#link.key("gateway", gateway, "batches"));
    for (const [number, queue] of Object.entries(batches)) {
      const id = batchId(gateway, number);
      const fields = Object.entries(await redis.hgetallBuffer(this.#link.key(queue, id)));
      const job = await readJob(this.#link, queue, id, fields.flat());
      if (!job) continue;
      const { runs } = decodeBatch(job.payload);
      const { finished } = readProgress(runs.length, job.progress);
      for (const [at, run] of runs.entries()) if (!finished[at]) busy.add(run.connection);
    }
    return busy;
  }

  /** The field names of one of the gateway's hashes, a few at a time. */
  async *#scan(gateway: string, name: string): AsyncGenerator<string[]> {
    const key = this.#link.key("gateway", gateway, name);
    for await (const page of this.#link.redis.hscanBufferStream(key, { count: CONNECTIONS_PER_STEP })) {
      const names = (page as Buffer[]).filter((_, at) => at % 2 === 0).map(String);
      if (names.length > 0) yield names;
    }
  }
}
