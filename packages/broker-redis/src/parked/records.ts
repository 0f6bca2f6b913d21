import { inOrder } from "@halfsync/broker";
import {
  eachParkedEvent,
  type ParkedRecord,
  type ParkedSummary,
  segmentsAfter,
  segmentsOfRecord,
  tailRecord,
} from "@halfsync/wire";
import type { RedisConnection } from "../connection/connection.ts";
import { slices } from "../slices.ts";

const STEP = { items: 1000, bytes: 2 ** 20 };

export const framesIn = ({ count = 1 }: ParkedSummary) => count;

/** A script changes a record only if it still has the frames that it was read with. */
const asRead = (summary: ParkedSummary) => ({ id: summary.id, frames: framesIn(summary) });

/** Records in steps that hold up nobody else. */
export const inSteps = (summaries: ParkedSummary[]) => slices(summaries, STEP, ({ size }) => size);

/** The records of the parked store, each of which is one event or a tail of frames. */
export class ParkedRecords {
  readonly #redis: RedisConnection;

  constructor(redis: RedisConnection) {
    this.#redis = redis;
  }

  async all(): Promise<ParkedSummary[]> {
    const byId = new Map<string, ParkedSummary>();
    for await (const page of this.#redis.client.hscanStream(this.#redis.key("parked"), { count: STEP.items })) {
      for (let at = 0; at < page.length; at += 2) byId.set(page[at], JSON.parse(page[at + 1]));
    }
    return inOrder(byId.values());
  }

  /** One connection's records, in order. Completions are under the empty name. */
  async of(connection: string): Promise<ParkedSummary[]> {
    return this.withIds(await this.#redis.client.hkeys(this.#redis.key("parked", connection, "payloads")));
  }

  async withIds(ids: string[]): Promise<ParkedSummary[]> {
    const found: ParkedSummary[] = [];
    for (const step of slices(ids, STEP)) {
      for (const summary of await this.#redis.client.hmget(this.#redis.key("parked"), ...step)) {
        if (summary) found.push(JSON.parse(summary));
      }
    }
    return inOrder(found);
  }

  /** Reads those of one connection's records that are still there. Each session is read once, into `sessions`. */
  async load(summaries: ParkedSummary[], sessions = new Map<string, Buffer>()): Promise<ParkedRecord[]> {
    const connection = summaries[0]?.connection;
    if (connection === undefined) return [];
    const read = (name: string, fields: string[]) =>
      fields.length > 0 ? this.#redis.client.hmgetBuffer(this.#redis.key("parked", connection, name), ...fields) : [];
    const ids = summaries.map(({ id }) => id);
    const digests = [...new Set(summaries.map((each) => each.sessionDigest))].filter((digest) => !sessions.has(digest));
    const [payloads, stored] = await Promise.all([read("payloads", ids), read("sessions", digests)]);
    for (const [at, session] of stored.entries()) if (session) sessions.set(digests[at] as string, session);
    return summaries.flatMap((summary, at) => {
      const [payload, session] = [payloads[at], sessions.get(summary.sessionDigest)];
      return payload && session ? { summary, payload, session } : [];
    });
  }

  /** The events of these records, one by one and in the same order. */
  async *events(summaries: ParkedSummary[]): AsyncGenerator<ParkedRecord[]> {
    for (const own of Map.groupBy(summaries, ({ connection }) => connection).values()) {
      const sessions = new Map<string, Buffer>();
      for (const step of inSteps(own))
        yield (await this.load(step, sessions)).flatMap((record) => [...eachParkedEvent(record)]);
    }
  }

  /** Cuts a tail wherever `isChosen` changes, so that the chosen frames and the others are in different records. */
  async split(tail: ParkedSummary, isChosen: (number: number) => boolean): Promise<void> {
    const end = tail.number + framesIn(tail);
    const starts = [tail.number];
    for (let number = tail.number + 1; number < end; number++) {
      if (isChosen(number) !== isChosen(number - 1)) starts.push(number);
    }
    const [record] = starts.length > 1 ? await this.load([tail]) : [];
    if (!record) return;
    const segments = segmentsOfRecord(record);
    const pieces = starts.map((start, at) => {
      const count = (starts[at + 1] ?? end) - start;
      const { summary, payload } = tailRecord(tail, start, segmentsAfter(segments, start - tail.number), count);
      return { id: summary.id, summary: JSON.stringify(summary), payload, count };
    });
    const { protocol, connection } = tail;
    await this.#redis.script("parked/split", { protocol, connection, tail: asRead(tail), pieces });
  }

  /** Removes records of one connection, and queues the job if there is one. Returns how many frames they held. */
  remove(summaries: ParkedSummary[], job?: { queue: string; payload: Buffer }): Promise<number> {
    const { protocol = "", connection = "" } = summaries[0] ?? {};
    const records = summaries.map(asRead);
    return this.#redis.script("parked/unpark", {
      protocol: connection === "" ? "" : protocol,
      connection,
      records,
      job,
    });
  }
}
