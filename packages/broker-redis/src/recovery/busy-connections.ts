import { decodeBatch, readProgress } from "@halfsync/wire";
import type { RedisConnection } from "../connection/connection.ts";
import { batchId } from "../queue/payloads.ts";
import { readJob } from "../queue/read-job.ts";

const READS_AT_ONCE = 8;

/** The connections of a batch whose runs are unfinished, and whether it is a batch of closes. */
interface Contents {
  connections: number[];
  isClosing: boolean;
}

interface Reading extends Contents {
  version: string;
  bytes: number;
}

/** Finds the connections of a lost gateway that still have a run in a queue, in an actor's inbox or on a worker. */
export class BusyConnections {
  readonly #redis: RedisConnection;
  readonly #gateway: string;
  /** By batch number. A deep queue is not read at every pass: a batch is read again only when its version has changed. */
  #readings = new Map<string, Reading>();

  constructor(redis: RedisConnection, gateway: string) {
    this.#redis = redis;
    this.#gateway = gateway;
  }

  /** The size of the gateway's queued closes, as last read. */
  get closingBytes(): number {
    return this.#readings.values().reduce((sum, { isClosing, bytes }) => sum + (isClosing ? bytes : 0), 0);
  }

  async read(): Promise<Set<number>> {
    const batches = await this.#redis.client.hgetall(this.#redis.key("gateway", this.#gateway, "batches"));
    const readings = new Map<string, Reading>();
    const unread = Object.entries(batches).values();
    const work = async () => {
      for (const [number, queue] of unread) {
        const id = batchId(this.#gateway, number);
        // Runs finish, which the first field shows; or a deferral leaves them out, which changes the size.
        const fields = await this.#redis.client.hmgetBuffer(this.#redis.key(queue, id), "progress:finished", "size");
        const version = fields.map((field) => field?.toString("latin1")).join();
        const bytes = Number(fields[1]?.toString() ?? 0);
        const known = this.#readings.get(number);
        readings.set(
          number,
          known?.version === version ? known : { version, bytes, ...(await this.#readBatch(queue, id)) },
        );
      }
    };
    await Promise.all(Array.from({ length: READS_AT_ONCE }, work));
    this.#readings = readings;
    // A run moves from a batch to an inbox, and never back, so these are read last.
    const inInboxes = await this.#readInboxes();
    return new Set([...readings.values().flatMap(({ connections }) => connections), ...inInboxes]);
  }

  /** A batch's list names a connection when its run enters an inbox, and again when that has finished. */
  async #readInboxes(): Promise<number[]> {
    const [{ client }, runs] = [this.#redis, this.#redis.key("gateway", this.#gateway, "runs")];
    const lists = await Promise.all((await client.hkeys(runs)).map((batch) => client.get(`${runs}:${batch}`)));
    return lists.flatMap((list) => {
      const unfinished = new Set<string>();
      for (const connection of list?.match(/\d+/g) ?? [])
        if (!unfinished.delete(connection)) unfinished.add(connection);
      return Array.from(unfinished, Number);
    });
  }

  async #readBatch(queue: string, id: string): Promise<Contents> {
    const job = await readJob(this.#redis, queue, id);
    if (!job) return { connections: [], isClosing: false };
    const { runs } = decodeBatch(job.payload);
    // If the job was deferred between the two reads, the progress is that of a payload with more runs.
    const progress = job.progress.filter(([name, value]) => name === "finished" && value.length === runs.length);
    const { finished } = readProgress(runs.length, progress);
    return {
      connections: runs.filter((_, at) => !finished[at]).map((run) => run.connection),
      isClosing: runs.every(({ segments }) => segments.at(-1)?.kind === "close"),
    };
  }
}
