import type { TaskOutcome } from "@halfsync/app";
import { FORMAT, NO_BYTES, Reader, Writer } from "./bytes.ts";
import type { Trace } from "./trace.ts";

/** A task may send this many bytes before its gateway has allowed it any. */
export const FIRST_CREDIT_BYTES = 2 ** 13;

/** What a task's job holds. */
export interface TaskStart {
  gateway: string;
  connection: number;
  protocol: string;
  name: string;
  /** Counts its connection's tasks, from 1. */
  number: number;
  at: number;
  /** In V8's serialization format. */
  input: Buffer;
  /** In a replay, how far it had come when it was parked. Otherwise empty. */
  progress: Buffer;
  trace: Trace;
}

/** What a session says of its connection's tasks. */
export interface SessionTasks {
  /** The number of the last one that was started. */
  last: number;
  /** Those whose `onTaskEnd` has yet to run. */
  open: { name: string; number: number }[];
}

/** The payload of a `taskEnd` event, in JSON. */
export interface TaskEnd {
  name: string;
  number: number;
  outcome: TaskOutcome;
  /** What the task returned, if anything: V8's serialization format, in base64. */
  result?: string | undefined;
}

/** The id of a task, and of its job. */
export function taskId(connectionId: string, number: number): string {
  return `${connectionId}.task${number}`;
}

/** The numbers in a task's id. */
export function parseTaskId(id: string): { connection: number; number: number } {
  const [, connection, number] = /-(\d+)\.task(\d+)$/.exec(id) ?? [];
  return { connection: Number(connection), number: Number(number) };
}

export function encodeTaskStart({
  gateway,
  connection,
  protocol,
  name,
  number,
  at,
  input,
  progress,
  trace,
}: TaskStart): Buffer {
  const writer = new Writer().uint(FORMAT).string(gateway).uint(connection).string(protocol);
  writer.string(name).uint(number).float(at).bytes(input).bytes(progress);
  return (trace ? writer.string(trace) : writer).finish();
}

export function decodeTaskStart(blob: Buffer): TaskStart {
  const reader = new Reader(blob).format();
  return {
    gateway: reader.string(),
    connection: reader.uint(),
    protocol: reader.string(),
    name: reader.string(),
    number: reader.uint(),
    at: reader.float(),
    input: reader.bytes(),
    progress: reader.bytes(),
    trace: reader.isDone ? "" : reader.string(),
  };
}

/** How far a task has come. It stands where a connection's session does, in a checkpoint and in a parked record. */
export interface TaskProgress {
  /** The credit that its messages have used. */
  sent: number;
  state: Buffer;
}

export function encodeTaskProgress({ sent, state }: TaskProgress): Buffer {
  return new Writer().uint(sent).bytes(state).finish();
}

export function decodeTaskProgress(blob: Buffer): TaskProgress {
  if (blob.length === 0) return { sent: 0, state: NO_BYTES };
  const reader = new Reader(blob);
  return { sent: reader.uint(), state: reader.bytes() };
}
