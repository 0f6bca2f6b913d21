import { encodeActorEvent, type Post, pushPosts } from "./actors/events.ts";
import { decodeItem, runsItem } from "./actors/items.ts";
import { encodeActorOps } from "./actors/ops.ts";
import { encodeBatch, type Run } from "./batch.ts";
import { actorId, actorQueue, COMPLETION_QUEUE, inputQueue, parseConnectionId, taskQueue } from "./ids.ts";
import { type ParkedRecord, type ParkedSummary, segmentsOfRecord } from "./parked.ts";
import { decodeTaskStart, encodeTaskStart } from "./tasks.ts";

/** The source of replayed events, so that they keep their order, and hold up no other. */
const REPLAY_SOURCE = "replay";

/** Whether the event is an actor's own, and not a connection's. */
export function isActorEvent({ protocol, actor, connection }: ParkedSummary): boolean {
  return actor !== undefined && connection === actorId(protocol, actor);
}

/**
 * What replays parked completions, or the parked records of one connection, actor or task, which must be in order.
 * For the queue of actors the payload is ops; for any other queue it is that of a job.
 */
export function replayJob(records: [ParkedRecord, ...ParkedRecord[]]): { queue: string; payload: Buffer } {
  const { summary } = records[0];
  const { kind, protocol } = summary;
  if (kind === "completion") {
    return { queue: COMPLETION_QUEUE, payload: Buffer.from(records.map((record) => record.payload).join("\n")) };
  }
  if (kind === "task") {
    const [{ payload, session }] = records;
    return { queue: taskQueue(protocol), payload: encodeTaskStart({ ...decodeTaskStart(payload), progress: session }) };
  }
  const queue = actorQueue(protocol);
  if (isActorEvent(summary)) return { queue, payload: encodeActorOps(pushPosts([], records.flatMap(postOf))) };

  const { gateway, number: connection } = parseConnectionId(summary.connection);
  const batch = { gateway, number: 0, protocol, runs: runsOf(connection, records) };
  // A connection attaches once, so if any of its events needs the actor, the last does.
  const actor = records.at(-1)?.summary.actor;
  if (actor === undefined) return { queue: inputQueue(protocol), payload: encodeBatch(batch) };
  const item = runsItem(batch, { hasFailed: false });
  return {
    queue,
    payload: encodeActorOps([
      ["select", protocol, actor],
      ["push", "", item],
    ]),
  };
}

function postOf({ summary: { protocol, actor = "" }, payload }: ParkedRecord): Post[] {
  const item = decodeItem(payload);
  if (item.kind !== "event") return [];
  const event = encodeActorEvent({ ...item.event, client: "", isReplay: true, hops: 0 });
  return [{ protocol, actor, source: REPLAY_SOURCE, kind: item.event.kind, event }];
}

function runsOf(connection: number, records: ParkedRecord[]): Run[] {
  const runs: Run[] = [];
  let next: number | undefined;
  for (const record of records) {
    const { summary, session } = record;
    if (summary.number !== next || runs.at(-1)?.session !== session) {
      runs.push({ connection, first: summary.number, session, segments: [] });
    }
    for (const segment of segmentsOfRecord(record)) runs.at(-1)?.segments.push(segment);
    next = summary.number + (summary.count ?? 1);
  }
  return runs;
}
