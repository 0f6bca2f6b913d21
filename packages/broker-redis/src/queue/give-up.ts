import type { GivenUp } from "@halfsync/broker";
import { decodeRecord, decodeSession, giveUpField, parseConnectionId, taskId, taskQueue } from "@halfsync/wire";
import type { RedisConnection } from "../connection/connection.ts";
import { readRecords } from "../sessions/records.ts";
import { slices } from "../slices.ts";
import { batchId } from "./payloads.ts";
import { readJob } from "./read-job.ts";

const READS = { items: 32, bytes: Infinity };

/** It needs no gateway, so it also reaches a connection whose gateway has ended. */
export async function giveUp(redis: RedisConnection, connection: string): Promise<GivenUp> {
  const { gateway, number } = parseConnectionId(connection);
  const [[record], batches] = await Promise.all([
    readRecords(redis, gateway, [String(number)]),
    redis.client.hgetall(redis.key("gateway", gateway, "batches")),
  ]);
  const { protocol = "", session } = record ? decodeRecord(record) : {};
  const { attachment, tasks } = session ? decodeSession(session) : {};
  const jobs = Object.entries(batches).map(([batch, queue]) => ({ queue, id: batchId(gateway, batch) }));
  for (const task of tasks?.open ?? []) jobs.push({ queue: taskQueue(protocol), id: taskId(connection, task.number) });
  let count = 0;
  for (const some of slices(jobs, READS)) {
    const found = await Promise.all(some.map(({ queue, id }) => giveUpIn(redis, queue, id, connection)));
    count += found.filter(Boolean).length;
  }
  return { count, attachedTo: attachment && { protocol, actor: attachment.actor } };
}

async function giveUpIn(redis: RedisConnection, queue: string, id: string, connection: string): Promise<boolean> {
  for (;;) {
    const job = await readJob(redis, queue, id);
    const [name, checkpoint] = (job && giveUpField(job, connection)) ?? [];
    if (!name || !checkpoint) return false;
    const read = new Map(job?.progress).get(name) as Uint8Array;
    if (await redis.script("queue/give-up", { queue, id, name, read, checkpoint })) return true;
  }
}
