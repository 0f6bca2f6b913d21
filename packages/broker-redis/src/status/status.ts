import { fullActorsOf, sharesOf } from "@halfsync/broker";
import { HalfsyncError, toError } from "@halfsync/errors";
import { byName, byPlace, type LockStatus, type Member, type Status, type Summary } from "@halfsync/status";
import { LEVEL, randomId } from "@halfsync/wire";
import { MEMBERS_LIFE_MS, MEMBERS_RENEW_MS, SUMMARY_LIFE_MS } from "@halfsync/wire/limits";
import type { RedisConnection } from "../connection/connection.ts";
import { readMemory } from "../usage/memory.ts";
import { parseUsage, type UsageReply } from "../usage/usage.ts";

type LockReply = [token: Buffer | null, turns: Buffer | null];
type ListReply = [count: number, oldest: Buffer, oldestMs: number];
type MembersReply = [id: Buffer, lifeLeftMs: number, summary: Buffer][];
type StatusReply = [
  members: MembersReply,
  queues: [
    name: Buffer,
    waiting: number,
    active: number,
    delayed: number,
    oldestWaitingMs: number,
    oldestActiveMs: number,
  ][],
  leader: LockReply,
  completer: LockReply,
  parked: number,
  usage: UsageReply,
  actors: [
    protocol: Buffer,
    stored: number,
    scheduled: number,
    deliveries: number,
    overdueMs: number,
    retrying: ListReply,
    handingOver: ListReply,
  ][],
];

/** This process's place among the members. */
export class Membership {
  readonly id = randomId();
  readonly #connection: RedisConnection;
  #setRenewedAt = -Infinity;

  constructor(connection: RedisConnection) {
    this.#connection = connection;
  }

  async announce(summary: Summary | undefined): Promise<void> {
    const now = performance.now();
    const isSetDue = now - this.#setRenewedAt >= MEMBERS_RENEW_MS;
    const args = {
      id: this.id,
      summary: summary && JSON.stringify({ ...summary, features: LEVEL }),
      lifeMs: SUMMARY_LIFE_MS,
      setLifeMs: MEMBERS_LIFE_MS,
      isSetDue,
    };
    await this.#connection.tryOnce(async () => {
      await this.#connection.script("status/announce", args);
      if (isSetDue) this.#setRenewedAt = now;
    });
  }
}

/** One script, not BullMQ's `Queue`: that would load whole payloads to learn an age, and by this machine's clock. */
export async function readStatus(connection: RedisConnection): Promise<Status> {
  const reads = [connection.script<StatusReply>("status/read", {}), readMemory(connection)] as const;
  const [reply, memory] = await Promise.all(reads).catch((thrown) => {
    const why = connection.isConnected ? toError(thrown).message : "the connection is down";
    throw new HalfsyncError("HS_REDIS_UNAVAILABLE", `Cannot read the status from Redis: ${why}. Check REDIS_URL.`);
  });
  const [members, queues, leader, completer, parked, usage, actors] = reply;
  const held = parseUsage(usage, memory);
  return {
    members: parseMembers(members),
    queues: queues
      .map(([name, waiting, active, delayed, oldestWaitingMs, oldestActiveMs]) => {
        return { name: String(name), waiting, active, delayed, oldestWaitingMs, oldestActiveMs };
      })
      .sort(byName),
    leader: readLock(leader),
    completer: readLock(completer),
    parked,
    redis: { usedBytes: memory.used, maxBytes: memory.limit },
    shares: sharesOf(held),
    actors: actors
      .map(([name, stored, scheduled, deliveries, overdueMs, retrying, handingOver]) => ({
        protocol: String(name),
        stored,
        scheduled,
        deliveries,
        overdueMs,
        retrying: readList(retrying),
        handingOver: readList(handingOver),
        full: fullActorsOf(held, String(name)),
      }))
      .sort((a, b) => a.protocol.localeCompare(b.protocol)),
  };
}

const readList = ([count, oldest, oldestMs]: ListReply) => ({ count, oldest: String(oldest), oldestMs });

export async function readMembers(connection: RedisConnection): Promise<Member[]> {
  return parseMembers(await connection.script<MembersReply>("status/members", {}));
}

function parseMembers(members: MembersReply): Member[] {
  return members
    .map(([id, leftMs, json]) => {
      const { features: level = 0, ...summary } = JSON.parse(String(json));
      return { id: String(id), level, ...summary, silentMs: SUMMARY_LIFE_MS - leftMs };
    })
    .sort(byPlace);
}

/** A token begins with its holder's id. */
function readLock([token, turns]: LockReply): LockStatus {
  return { holder: token?.toString().split("-")[0] ?? null, turns: Number(turns?.toString() ?? 0) };
}
