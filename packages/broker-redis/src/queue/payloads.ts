import { type JobData, NO_NOTES, type OutgoingBatch, type RunNote } from "@halfsync/broker";
import { actorQueue, inputQueue } from "@halfsync/wire";
import type { RedisConnection } from "../connection/connection.ts";

/** Lua hashes every byte that passes through it. From this size, a key beside the job is worth its extra commands. */
const LARGE_BYTES = 2 ** 15;
/** A payload that was sent ahead expires unless its job follows, which on a slow link may be a whole call later. */
const AHEAD_MS = 120_000;
const PROGRESS = "progress:";
const NOTE = "note:";

export const encodeNote = ({ hasEnded, bytesBehind, closeReason }: RunNote) =>
  `${Number(hasEnded)} ${bytesBehind}${closeReason ? ` ${closeReason}` : ""}`;

function decodeNote(text: string): RunNote {
  const [hasEnded, bytesBehind, closeReason] = text.split(" ");
  return { hasEnded: hasEnded === "1", bytesBehind: Number(bytesBehind), ...(closeReason && { closeReason }) };
}

export const batchId = (gateway: string, number: number | string) => `${gateway}-${number}`;

/** Calls `enqueue.lua`, with each large payload sent ahead of it. */
export function sendBatches(
  connection: RedisConnection,
  gateway: string,
  batches: OutgoingBatch[],
): Promise<number | Buffer> {
  const isLarge = ({ blob, isForActors }: OutgoingBatch) => blob.length >= LARGE_BYTES && !isForActors;
  const sendAhead = ({ protocol, number, blob }: OutgoingBatch) => {
    const key = connection.key(inputQueue(protocol), batchId(gateway, number), "payload");
    return connection.send("set", [key, blob, "PX", AHEAD_MS, "NX"]);
  };
  const args = {
    gateway,
    batches: batches.map((batch) => ({
      number: batch.number,
      queue: (batch.isForActors ? actorQueue : inputQueue)(batch.protocol),
      blob: isLarge(batch) ? "" : batch.blob,
      isBacklog: batch.isBacklog,
    })),
  };
  if (!batches.some(isLarge)) return connection.script("queue/enqueue", args);
  return connection.scriptAfter(() => Promise.all(batches.filter(isLarge).map(sendAhead)), "queue/enqueue", args);
}

/** A job's hash. It has no payload if that is in a key of its own. */
export interface JobFields extends Omit<JobData, "queue" | "payload" | "delayedMs" | "clockOffsetMs"> {
  payload: Buffer | undefined;
  /** For a job of actors that has just been taken: the time in Redis. Its payload is then what was loaded for their turns. */
  now: number;
}

/** The fields come as name, value, name, value. */
export function parseJobFields(fields: (string | Buffer)[]): JobFields {
  const job: JobFields = {
    payload: undefined,
    now: 0,
    progress: [],
    stalls: 0,
    level: 0,
    suspects: [],
    notes: NO_NOTES,
    isReplay: false,
    isBacklog: false,
  };
  const notes: [connection: string, RunNote][] = [];
  for (let at = 0; at < fields.length; at += 2) {
    const name = String(fields[at]);
    const value = fields[at + 1] as Buffer;
    if (name === "payload" || name === "input") job.payload = value;
    else if (name === "name") job.isReplay = String(value) === "replay";
    else if (name === "now") job.now = Number(String(value));
    else if (name === "features") job.level = Number(String(value));
    else if (name === "credit") job.credit = Number(String(value));
    else if (name === "stc") job.stalls = Number(String(value));
    else if (name === "priority") job.isBacklog ||= String(value) !== "0";
    else if (name === "failedBy") job.isBacklog = true;
    else if (name.startsWith(NOTE)) notes.push([name.slice(NOTE.length), decodeNote(String(value))]);
    else if (name.startsWith("suspect:")) job.suspects.push(String(value));
    else if (name.startsWith(PROGRESS)) job.progress.push([name.slice(PROGRESS.length), value]);
  }
  if (notes.length > 0) job.notes = Object.fromEntries(notes);
  return job;
}

/** Reads a payload that is in a key of its own. Null if the job has ended meanwhile. */
export function readPayload(connection: RedisConnection, queue: string, id: string): Promise<Buffer | null> {
  return connection.send("get", [connection.key(queue, id, "payload")]);
}
