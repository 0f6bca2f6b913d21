import type { RedisConnection } from "../connection/connection.ts";

/** From this size on, what goes to gateways is checked against all of Redis's memory too. */
export const CHECKED_BYTES = 2 ** 17;

/** What Redis says of its memory. The limit is `maxmemory`, which is 0 if there is none. */
export interface Memory {
  used: number;
  limit: number;
}

/** The memory, with how many bytes scripts had admitted by then. A script adds to `used` what they have admitted since. */
export interface MemoryReading extends Memory {
  admitted: number;
}

/** Some hosts deny `INFO` to scripts, so only processes call it. */
export async function readMemory(connection: RedisConnection): Promise<Memory> {
  const info = String(await connection.send<Buffer>("info", ["memory"]));
  return { used: Number(/^used_memory:(\d+)/m.exec(info)?.[1]), limit: Number(/^maxmemory:(\d+)/m.exec(info)?.[1]) };
}

/**
 * A reading for one try of one write, or undefined if Redis has no limit. The count is read first, so a write that comes
 * between the two is counted twice and never missed.
 */
export async function takeReading(connection: RedisConnection): Promise<MemoryReading | undefined> {
  const [admitted, memory] = await connection.inOneWrite(() =>
    Promise.all([connection.send<Buffer | null>("get", [connection.key("admitted")]), readMemory(connection)]),
  );
  return memory.limit > 0 ? { ...memory, admitted: Number(String(admitted ?? 0)) } : undefined;
}

export const spellReading = (reading?: MemoryReading) =>
  reading ? `${reading.used} ${reading.limit} ${reading.admitted}` : "";
