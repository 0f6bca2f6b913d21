import { decodeBatch } from "./batch.ts";
import { asBuffer } from "./bytes.ts";
import { connectionId, isInputQueue, isTaskQueue } from "./ids.ts";
import { checkpointField, type ProgressField, readProgress } from "./progress.ts";
import { decodeTaskStart } from "./tasks.ts";

interface StoredJob {
  queue: string;
  payload: Uint8Array;
  progress: ProgressField[];
}

/** The connection that each of a job's runs belongs to. */
function connectionsOf({ queue, payload }: StoredJob): string[] {
  if (isTaskQueue(queue)) {
    const { gateway, connection } = decodeTaskStart(asBuffer(payload));
    return [connectionId(gateway, connection)];
  }
  if (!isInputQueue(queue)) return [];
  const { gateway, runs } = decodeBatch(asBuffer(payload));
  return runs.map(({ connection }) => connectionId(gateway, connection));
}

/** If an event or a task of this connection is failing in the job, the field of progress that has it tried once more, at once. */
export function giveUpField(job: StoredJob, connection: string): ProgressField | undefined {
  const connections = connectionsOf(job);
  const run = connections.indexOf(connection);
  if (run < 0) return undefined;
  // A job that was deferred while it was being read has progress for another number of runs.
  const fields = job.progress.filter(([name, value]) => name !== "finished" || value.length === connections.length);
  const { finished, checkpoints } = readProgress(connections.length, fields);
  const checkpoint = checkpoints.get(run);
  if (finished[run] || !checkpoint?.failingMs) return undefined;
  return checkpointField(run, { ...checkpoint, waitMs: 0, isGivenUp: true });
}
