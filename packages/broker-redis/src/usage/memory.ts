import type { RedisConnection } from "../connection/connection.ts";

/** From this size on, what goes to gateways is checked against all of Redis's memory too. */
export const CHECKED_BYTES = 2 ** 17;

/** What Redis says of its memory. The limit is `maxmemory`, which is 0 if there is none. */
export interface Memory {
  used: number;
  limit: number;
}

/** What a script needs to check a write of so many `bytes`. It adds to `used` all that scripts have `admitted` since. */
export interface MemoryCheck extends Memory {
  bytes: number;
  admitted: number;
}

/** Some hosts deny `INFO` to scripts, so only processes call it. */
export async function readMemory(connection: RedisConnection): Promise<Memory> {
  const info = String(await connection.send<Buffer>("info", ["memory"]));
  return { used: Number(/^used_memory:(\d+)/m.exec(info)?.[1]), limit: Number(/^maxmemory:(\d+)/m.exec(info)?.[1]) };
}

/**
 * Reads what one try of a write is checked against, or undefined if Redis has no limit. The count is read first, so a
 * write that comes between the two is counted twice and never missed.
 */
export async function memoryCheck(connection: RedisConnection, bytes: number): Promise<MemoryCheck | undefined> {
  const [admitted, memory] = await connection.inOneWrite(() =>
    Promise.all([connection.send<Buffer | null>("get", [connection.key("admitted")]), readMemory(connection)]),
  );
  return memory.limit > 0 ? { ...memory, bytes, admitted: Number(String(admitted ?? 0)) } : undefined;
}
