import { readSegments, type Segment, writeSegments } from "./batch.ts";
import { asBuffer, Reader, Writer } from "./bytes.ts";

/** How far a run has come, so that a worker which inherits its batch repeats no committed event. */
export interface Checkpoint {
  /** The number of the current event. */
  reached: number;
  /** Attempts at it so far. */
  attempts: number;
  /** How many callback threads those attempts have ended. */
  crashes: number;
  session: Buffer;
  /** For how long the event has been failing. */
  failingMs: number;
  /** How long it was until the next attempt, when this was written. */
  waitMs: number;
  /** The events from `reached` on, if the worker has split them again. Otherwise empty. */
  resplit: Segment[];
  /** An operator has made the next failure the last. */
  isGivenUp?: boolean | undefined;
}

/** The callback that was running when its thread died. */
export interface CrashedAttempt {
  /** The run's position in the batch. */
  run: number;
  /** The event's position in the run. */
  offset: number;
  attempt: number;
  cause: "timeout" | "crash";
}

/** A field of a batch's progress record. */
export type ProgressField = [name: string, value: Uint8Array];

/** A batch's progress record, read. Its size depends on the runs alone, not on how many commits they take. */
export interface Progress {
  /** One byte for each run: 1 once it is finished. */
  finished: Uint8Array;
  checkpoints: Map<number, Checkpoint>;
  /** Whether a thread died with this batch, and if it is known, in which callback. */
  crash: { culprit?: CrashedAttempt } | undefined;
}

/** It is stored as a float, where 0.1.0 kept a time. */
const GIVEN_UP = -1;

export function finishedField(finished: Uint8Array): ProgressField {
  return ["finished", Buffer.from(finished)];
}

export function checkpointField(run: number, checkpoint: Checkpoint): ProgressField {
  const { reached, attempts, crashes, session, failingMs, waitMs, resplit, isGivenUp = false } = checkpoint;
  const writer = new Writer()
    .uint(reached)
    .uint(attempts)
    .uint(crashes)
    .float(isGivenUp ? GIVEN_UP : 0)
    .bytes(session);
  writeSegments(writer.float(failingMs).float(waitMs), resplit);
  return [`run-${run}`, writer.finish()];
}

export function crashField(culprit: CrashedAttempt | undefined): ProgressField {
  return ["crash", Buffer.from(JSON.stringify({ culprit }))];
}

export function readProgress(runs: number, fields: Iterable<ProgressField>): Progress {
  const progress: Progress = { finished: new Uint8Array(runs), checkpoints: new Map(), crash: undefined };
  for (const [name, value] of fields) {
    if (name === "finished") progress.finished.set(value);
    else if (name === "crash") progress.crash = JSON.parse(asBuffer(value).toString());
    else progress.checkpoints.set(Number(name.slice("run-".length)), readCheckpoint(new Reader(asBuffer(value))));
  }
  return progress;
}

function readCheckpoint(reader: Reader): Checkpoint {
  const [reached, attempts, crashes, mark] = [reader.uint(), reader.uint(), reader.uint(), reader.float()];
  const required = {
    reached,
    attempts,
    crashes,
    session: reader.bytes(),
    ...(mark === GIVEN_UP && { isGivenUp: true }),
  };
  if (reader.isDone) return { ...required, failingMs: 0, waitMs: 0, resplit: [] };
  return { ...required, failingMs: reader.float(), waitMs: reader.float(), resplit: readSegments(reader) };
}
