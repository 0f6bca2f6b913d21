import { fullActorsOf, sharesOf } from "@halfsync/broker";
import { HalfsyncError, toError } from "@halfsync/errors";
import { byName, byPlace, type LockStatus, type Member, type Status, type Summary } from "@halfsync/status";
import { LEVEL, randomId } from "@halfsync/wire";
import { MEMBERS_LIFE_MS, MEMBERS_RENEW_MS, SUMMARY_LATE_MS, SUMMARY_LIFE_MS } from "@halfsync/wire/limits";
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
    isPaused: 0 | 1,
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
  registeredGateways: number,
];

/** This process's place among the members. */
export class Membership {
  readonly id = randomId();
  readonly #connection: RedisConnection;
  #setRenewedAt = -Infinity;
  #announcedAt: number | undefined;
  /** When it first tried the announcement that ended a time without any. */
  #returnedAt: number | undefined;

  constructor(connection: RedisConnection) {
    this.#connection = connection;
  }

  async announce(summary: Summary | undefined): Promise<void> {
    const now = performance.now();
    const isSetDue = now - this.#setRenewedAt >= MEMBERS_RENEW_MS;
    const sinceLastMs = now - (this.#announcedAt ?? now);
    if (sinceLastMs > Math.min(SUMMARY_LATE_MS, this.#connection.connectedMs)) this.#returnedAt = now;
    const returnedMs = this.#returnedAt && Math.round(now - this.#returnedAt);
    const args = {
      id: this.id,
      summary: summary && JSON.stringify({ ...summary, returnedMs, features: LEVEL }),
      lifeMs: SUMMARY_LIFE_MS,
      setLifeMs: MEMBERS_LIFE_MS,
      isSetDue,
    };
    await this.#connection.tryOnce(async () => {
      await this.#connection.script("status/announce", args);
      this.#announcedAt = now;
      if (isSetDue) this.#setRenewedAt = now;
    });
  }
}

/** One script, not BullMQ's `Queue`: that would load whole payloads to learn an age, and by this machine's clock. */
export async function readStatus(connection: RedisConnection): Promise<Status> {
  const reads = [
    connection.script<StatusReply>("status/read", {}),
    readMemory(connection),
    connection.send<Buffer>("info", ["server"]),
  ] as const;
  const [reply, memory, server] = await Promise.all(reads).catch((thrown) => {
    const why = connection.isConnected ? toError(thrown).message : "the connection is down";
    throw new HalfsyncError("HS_REDIS_UNAVAILABLE", `Cannot read the status from Redis: ${why}. Check REDIS_URL.`);
  });
  const [summaries, queues, leader, completer, parked, usage, actors, registeredGateways] = reply;
  const members = parseMembers(summaries);
  const held = parseUsage(usage, memory);
  return {
    members,
    isSettling: isSettling(members, registeredGateways > 0, String(server)),
    queues: queues
      .map(([name, waiting, active, delayed, oldestWaitingMs, oldestActiveMs, isPaused]) => {
        return {
          name: String(name),
          waiting,
          active,
          delayed,
          oldestWaitingMs,
          oldestActiveMs,
          isPaused: isPaused === 1,
        };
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

/** The first process that is back tells of an outage. Until then, only a Redis that is younger than its deployment shows one. */
function isSettling(members: Member[], hasGateways: boolean, serverInfo: string): boolean {
  if (members.some(({ returnedMs = Infinity, silentMs }) => returnedMs + silentMs < SUMMARY_LATE_MS)) return true;
  // Redis counts whole seconds, so this is the most that it has been up.
  const redisUpMs = 1000 * (Number(/^uptime_in_seconds:(\d+)/m.exec(serverInfo)?.[1]) + 1);
  if (!(redisUpMs <= SUMMARY_LATE_MS)) return false;
  return members.length === 0 ? hasGateways : members.some(({ uptimeMs, silentMs }) => uptimeMs + silentMs > redisUpMs);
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
