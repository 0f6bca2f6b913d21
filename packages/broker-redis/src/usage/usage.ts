import { ACTOR_PART, addUsage, emptyUsage, type Share, type Usage } from "@halfsync/broker";
import type { RedisConnection } from "../connection/connection.ts";
import { type Memory, readMemory } from "./memory.ts";

/** What the module `usage/report` returns. Each list is of names, with the bytes behind each. */
export type UsageReply = [gateways: number, held: (Buffer | number)[], heaviest: Buffer[], ended: Buffer[]];

export function parseUsage([gateways, held, heaviest, ended]: UsageReply, { used, limit }: Memory): Usage {
  const usage = { ...emptyUsage(limit || undefined), gateways, endedGateways: ended.map(String) };
  for (let at = 0; at < heaviest.length; at += 2) {
    if (Number(String(heaviest[at + 1])) >= usage.capacity * ACTOR_PART) usage.fullActors.push(String(heaviest[at]));
  }
  for (let at = 0; at < held.length; at += 2) {
    const [share = "", protocol = ""] = String(held[at]).split(":");
    if (share in usage.held) addUsage(usage, share as Share, protocol, Number(String(held[at + 1])));
  }
  // A Redis with no limit may hold any amount for others, so there only the shares count.
  return limit > 0 ? { ...usage, used } : usage;
}

export async function readUsage(connection: RedisConnection): Promise<Usage> {
  const read = () => Promise.all([connection.script<UsageReply>("usage/read", {}), readMemory(connection)]);
  return parseUsage(...(await connection.inOneWrite(read)));
}
