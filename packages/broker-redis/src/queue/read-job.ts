import type { ProgressField } from "@halfsync/wire";
import type { RedisConnection } from "../connection/connection.ts";
import { parseJobFields, readPayload } from "./payloads.ts";

/** Reads a job without taking it. Undefined if it has ended. */
export async function readJob(
  redis: RedisConnection,
  queue: string,
  id: string,
): Promise<{ queue: string; payload: Buffer; progress: ProgressField[] } | undefined> {
  const job = parseJobFields(Object.entries(await redis.client.hgetallBuffer(redis.key(queue, id))).flat());
  const payload = job.payload ?? (await readPayload(redis, queue, id));
  return payload ? { queue, payload, progress: job.progress } : undefined;
}
