import { HalfsyncError, toError } from "@halfsync/errors";
import { ANNOUNCE_MS, byName, byPlace, type LockStatus, type Status, type Summary } from "../status/status.ts";
import { randomId } from "../wire/ids.ts";
import type { Link } from "./link.ts";

const SUMMARY_LIFE_MS = 3 * ANNOUNCE_MS;
const ROLL_RENEW_MS = 10_000;
/** The roll outlives every summary on it. */
const ROLL_LIFE_MS = ROLL_RENEW_MS + SUMMARY_LIFE_MS;

type LockReply = [token: Buffer | null, turns: Buffer | null];
type StatusReply = [
  members: [id: Buffer, lifeLeftMs: number, summary: Buffer][],
  queues: [name: Buffer, waiting: number, active: number, oldestWaitingMs: number, oldestActiveMs: number][],
  leader: LockReply,
  completer: LockReply,
  parked: number,
  memory: Buffer,
];

/** This process's place among the members. */
export class Membership {
  readonly id = randomId();
  readonly #link: Link;
  #rollRenewedAt = -Infinity;

  constructor(link: Link) {
    this.#link = link;
  }

  async announce(summary: Summary | undefined): Promise<void> {
    const now = performance.now();
    const isRollDue = now - this.#rollRenewedAt >= ROLL_RENEW_MS;
    const args = [this.id, summary ? JSON.stringify(summary) : "", SUMMARY_LIFE_MS, ROLL_LIFE_MS, Number(isRollDue)];
    await this.#link.attempt(async () => {
      await this.#link.script("announce", args);
      if (isRollDue) this.#rollRenewedAt = now;
    });
  }
}

/** One script, not BullMQ's `Queue`: that would load whole payloads to learn an age, and by this machine's clock. */
export async function readStatus(link: Link): Promise<Status> {
  const [members, queues, leader, completer, parked, memory] = await link
    .script<StatusReply>("status", [])
    .catch((thrown) => {
      const why = link.isConnected ? toError(thrown).message : "the connection is down";
      throw new HalfsyncError("HS_REDIS_UNAVAILABLE", `Cannot read the status from Redis: ${why}. Check REDIS_URL.`);
    });
  const bytes = (name: string) => Number(new RegExp(`^${name}:(\\d+)`, "m").exec(String(memory))?.[1]);
  return {
    members: members
      .map(([id, leftMs, json]) => ({
        id: String(id),
        ...JSON.parse(String(json)),
        silentMs: SUMMARY_LIFE_MS - leftMs,
      }))
      .sort(byPlace),
    queues: queues
      .map(([name, waiting, active, oldestWaitingMs, oldestActiveMs]) => {
        return { name: String(name), waiting, active, oldestWaitingMs, oldestActiveMs };
      })
      .sort(byName),
    leader: readLock(leader),
    completer: readLock(completer),
    parked,
    redis: { usedBytes: bytes("used_memory"), maxBytes: bytes("maxmemory") },
  };
}

/** A token begins with its holder's id. */
function readLock([token, turns]: LockReply): LockStatus {
  return { holder: token?.toString().split("-")[0] ?? null, turns: Number(turns?.toString() ?? 0) };
}
