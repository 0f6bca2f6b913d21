import { addHops, addUsage, emptyUsage, fullPartsOf, type Share, type Usage } from "@halfsync/broker";
import type { RedisConnection } from "../connection/connection.ts";
import { type Memory, readMemory } from "./memory.ts";

/** What the module `usage/report` returns. Each list is of names, with the bytes behind each. */
export type UsageReply = [
  gateways: number,
  held: (Buffer | number)[],
  heaviest: Buffer[],
  ended: [gateway: Buffer, hasLeftovers: number][],
  stalled: (Buffer | null)[],
  lastResort: Buffer,
];

export function parseUsage(reply: UsageReply, { used, limit }: Memory): Usage {
  const [gateways, held, heaviest, ended, stalled, lastResort] = reply;
  const usage = { ...emptyUsage(limit || undefined), gateways, lastResort: String(lastResort) };
  for (const [gateway, leftovers] of ended) usage.endedGateways.set(String(gateway), { hasLeftovers: leftovers === 1 });
  for (let at = 0; at < heaviest.length; at += 2) {
    usage.fullActors.push(...fullPartsOf(String(heaviest[at]), Number(String(heaviest[at + 1])), usage.capacity));
  }
  for (let at = 0; at < held.length; at += 2) {
    const [share = "", protocol = "", part] = String(held[at]).split(":");
    const bytes = Number(String(held[at + 1]));
    if (share in usage.held) addUsage(usage, share as Share, protocol, bytes);
    if (share === "hops" || part === "tasks-jobs") addHops(usage, protocol, Number(part) || 0, bytes);
    if (part === "actors" && bytes > 0 && !usage.actorProtocols.includes(protocol)) usage.actorProtocols.push(protocol);
  }
  const [bytes = "", moves = "", heaviestStalled = ""] = stalled.map((field) => String(field ?? ""));
  usage.stalled = { bytes: Number(bytes), moves: Number(moves), heaviest: heaviestStalled };
  // A Redis with no limit may hold any amount for others, so there only the shares count.
  return limit > 0 ? { ...usage, used } : usage;
}

export async function readUsage(connection: RedisConnection): Promise<Usage> {
  const read = () => Promise.all([connection.script<UsageReply>("usage/read", {}), readMemory(connection)]);
  return parseUsage(...(await connection.inOneWrite(read)));
}
