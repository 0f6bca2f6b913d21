import { inOrder, largestItem, type ParkedStore } from "@halfsync/broker";
import { type ParkedRecord, type ParkedSummary, replayJob } from "@halfsync/wire";
import type { RedisConnection } from "../connection/connection.ts";
import { readUsage } from "../usage/usage.ts";
import { framesIn, inSteps, ParkedRecords } from "./records.ts";

const CONNECTIONS_AT_ONCE = 16;
/** Only one job can keep a connection's order, so what does not fit in it is left for the next replay. */
const LARGEST_JOB = { records: 20_000, bytes: 2 ** 27 };

/** What a replay did. Events that another operator took first are in neither count. */
export interface Replayed {
  queued: number;
  /** Still parked, behind those of the same connection that were queued. */
  left: number;
}

/**
 * The parked events, and what an operator can do with them. Operators see single frames, though a tail of them is one
 * record. Wherever a method takes summaries, each may be that of a frame or of a whole record. Each
 * resolves only once Redis's replicas have what it has read or done.
 */
export class RedisParked implements ParkedStore {
  readonly records: ParkedRecords;
  readonly #redis: RedisConnection;

  constructor(redis: RedisConnection) {
    this.#redis = redis;
    this.records = new ParkedRecords(redis);
  }

  count(): Promise<number> {
    return this.#redis.gate.hold(() => this.#count());
  }

  /** A summary for each event of these records, or of all. */
  list(records?: ParkedSummary[]): Promise<ParkedSummary[]> {
    return this.#redis.gate.hold(() => this.#list(records));
  }

  /** Those of the events that are parked, in order. */
  find(ids: string[]): Promise<ParkedSummary[]> {
    return this.#redis.gate.hold(() => this.#find(ids));
  }

  /** Reads events in full. */
  read(chosen: ParkedSummary[]): Promise<ParkedRecord[]> {
    return this.#redis.gate.hold(() => this.#read(chosen));
  }

  /**
   * Queues events to be handled again, each connection's in order. A list that was read while events were being parked
   * can have gaps, so `isWhole` says to replay all that each of these connections has.
   */
  replay(chosen: ParkedSummary[], isWhole: boolean): Promise<Replayed> {
    return this.#redis.gate.hold(() => this.#replay(chosen, isWhole));
  }

  /** Forgets events for good. Returns how many were still there. */
  drop(chosen: ParkedSummary[]): Promise<number> {
    return this.#redis.gate.hold(() => this.#drop(chosen));
  }

  dropOfActor(protocol: string, actor: string): Promise<number> {
    const isOwn = (each: ParkedSummary) => each.protocol === protocol && each.actor === actor;
    return this.#redis.gate.hold(async () => this.#drop((await this.records.all()).filter(isOwn)));
  }

  async #count(): Promise<number> {
    const { client } = this.#redis;
    const counts = [client.hlen(this.#redis.key("parked")), client.hget(this.#redis.key("usage"), "tail-frames")];
    return (await Promise.all(counts)).reduce<number>((sum, count) => sum + Number(count), 0);
  }

  async #list(records?: ParkedSummary[]): Promise<ParkedSummary[]> {
    const { singles = [], tails = [] } = Object.groupBy(records ?? (await this.records.all()), ({ count }) =>
      count ? "tails" : "singles",
    );
    for await (const events of this.records.events(tails)) for (const { summary } of events) singles.push(summary);
    return inOrder(singles);
  }

  async #find(ids: string[]): Promise<ParkedSummary[]> {
    const wanted = new Set(ids);
    const named = await this.records.withIds([...wanted]);
    const others = wanted.difference(new Set(named.flatMap(({ id, count }) => (count === undefined ? id : []))));
    const tails: ParkedSummary[] = [];
    for (const connection of new Set(others.values().map((id) => id.slice(0, id.lastIndexOf("."))))) {
      if (connection !== "") for (const each of await this.records.of(connection)) if (each.count) tails.push(each);
    }
    return (await this.#list([...named.filter(({ count }) => count === undefined), ...tails])).filter(({ id }) =>
      wanted.has(id),
    );
  }

  async #read(chosen: ParkedSummary[]): Promise<ParkedRecord[]> {
    const events: ParkedRecord[] = [];
    for (const [connection, own] of Map.groupBy(chosen, (each) => each.connection)) {
      const isChosen = chooser(own);
      const records = (await this.records.of(connection)).filter((record) => overlaps(record, isChosen));
      for await (const step of this.records.events(records))
        for (const event of step) if (isChosen(event.summary)) events.push(event);
    }
    return events;
  }

  async #replay(chosen: ParkedSummary[], isWhole: boolean): Promise<Replayed> {
    const total = { queued: 0, left: 0 };
    const mostBytes = Math.min(LARGEST_JOB.bytes, largestItem(await readUsage(this.#redis)));
    await eachConnection(chosen, async (connection, own) => {
      const read = () => (isWhole ? this.records.of(connection) : this.#recordsOf(connection, own));
      const jobs =
        connection === ""
          ? [...inSteps(own)].map((step) => () => this.records.withIds(step.map(({ id }) => id)))
          : [read];
      for (const job of jobs) {
        const { queued, left } = await this.#queue(job, mostBytes);
        total.queued += queued;
        total.left += left;
      }
    });
    return total;
  }

  async #drop(chosen: ParkedSummary[]): Promise<number> {
    let total = 0;
    await eachConnection(chosen, async (connection, own) => {
      for (const step of inSteps(await this.#recordsOf(connection, own))) {
        const dropped = await this.records.remove(step);
        total += dropped;
      }
    });
    return total;
  }

  /** The records that hold exactly the chosen events. A tail that holds others too is split first. */
  async #recordsOf(connection: string, chosen: ParkedSummary[]): Promise<ParkedSummary[]> {
    const isChosen = chooser(chosen);
    for (;;) {
      const records = (await this.records.of(connection)).filter((record) => overlaps(record, isChosen));
      const mixed = records.filter((record) => overlaps(record, (event) => !isChosen(event)));
      if (mixed.length === 0) return records;
      for (const tail of mixed) await this.records.split(tail, (number) => isChosen({ ...tail, number }));
    }
  }

  /** Queues one job. It reads its records again for as long as other operators change them first. */
  async #queue(read: () => Promise<ParkedSummary[]>, mostBytes: number): Promise<Replayed> {
    for (;;) {
      const wanted = await read();
      const sessions = new Map<string, Buffer>();
      const records: ParkedRecord[] = [];
      let bytes = 0;
      let left = wanted.reduce((sum, summary) => sum + framesIn(summary), 0);
      for (const step of inSteps(wanted)) {
        if (bytes >= mostBytes || records.length >= LARGEST_JOB.records) break;
        for (const summary of step) left -= framesIn(summary);
        for (const record of await this.records.load(step, sessions)) {
          bytes += record.payload.length + (record.session === records.at(-1)?.session ? 0 : record.session.length);
          if (bytes < mostBytes || records.length === 0) records.push(record);
          else left += framesIn(record.summary);
        }
      }
      const [first, ...rest] = records;
      if (!first) return { queued: 0, left };
      const queued = await this.records.remove(
        records.map(({ summary }) => summary),
        replayJob([first, ...rest]),
      );
      if (queued > 0) return { queued, left };
    }
  }
}

type Chooser = (event: Pick<ParkedSummary, "id" | "kind" | "number">) => boolean;

/** Frames are known by their numbers, since a tail has the id of only its first. */
function chooser(chosen: ParkedSummary[]): Chooser {
  const keys = new Set<string | number>();
  for (const each of chosen) {
    if (each.kind !== "frame") keys.add(each.id);
    else for (let offset = 0; offset < framesIn(each); offset++) keys.add(each.number + offset);
  }
  return ({ id, kind, number }) => keys.has(kind === "frame" ? number : id);
}

/** Whether any of a record's events is chosen. */
function overlaps(record: ParkedSummary, isChosen: Chooser): boolean {
  const { id, kind, number } = record;
  for (let offset = 0; offset < framesIn(record); offset++)
    if (isChosen({ id, kind, number: number + offset })) return true;
  return false;
}

async function eachConnection(
  events: ParkedSummary[],
  act: (connection: string, own: ParkedSummary[]) => Promise<void>,
): Promise<void> {
  const unclaimed = Map.groupBy(events, (event) => event.connection).entries();
  const work = async () => {
    for (const [connection, own] of unclaimed) await act(connection, own);
  };
  await Promise.all(Array.from({ length: CONNECTIONS_AT_ONCE }, work));
}
