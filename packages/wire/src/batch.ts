import { FORMAT, Reader, Writer } from "./bytes.ts";
import { PATCH_MARK } from "./session-patch.ts";
import type { Trace } from "./trace.ts";

/** Stands in place of the format in a batch where some session is a patch. */
const PATCHED_FORMAT = 0x40 + FORMAT;

export const hasPatches = (batch: Uint8Array): boolean => batch[0] === PATCHED_FORMAT;

/** A gateway cuts a connection's first run at this many frames, so a worker that gets as many knows that more may follow. */
export const FIRST_WINDOW = 8;

/** The kinds of event. The position of each is its stored form. */
export const EVENT_KINDS = [
  "frame",
  "open",
  "close",
  "idle",
  "timer",
  "upgrade",
  "completion",
  "attach",
  "gap",
  "taskEnd",
] as const;

export type EventKind = (typeof EVENT_KINDS)[number];

/** Events of one kind that arrived together. The frames of one read travel as one slice, not as an object each. */
export interface Segment {
  kind: EventKind;
  /** When the gateway had them, in milliseconds since 1970. */
  at: number;
  bytes: Buffer;
  /** The start and the end of each event's payload in `bytes`, in turn. */
  bounds: number[];
}

/** Consecutive events of one connection, with its session. */
export interface Run {
  /** The connection's number on its gateway. */
  connection: number;
  /** The number of the first event, counted from 0 over the connection's life. */
  first: number;
  session: Buffer;
  segments: Segment[];
}

export interface BatchHeader {
  gateway: string;
  /** Counts up from 1 on each gateway. A replay has 0. */
  number: number;
  protocol: string;
}

/** Runs of many connections of one protocol, queued as one job. */
export interface Batch extends BatchHeader {
  runs: Run[];
  /** Marks it as having patches even if they are all in its checkpoints. */
  hasPatches?: boolean;
}

/** A single event. Its payload is a close's reason, a timer's or a group's name, an upgrade's request or a task's end in JSON, or a frame. */
export function eventSegment(kind: EventKind, at: number, payload: string | Buffer = ""): Segment {
  const bytes = typeof payload === "string" ? Buffer.from(payload) : payload;
  return { kind, at, bytes, bounds: [0, bytes.length] };
}

/**
 * Puts a trace before the only event of a segment, as filler, which a worker of any release passes over. That is for
 * transports that carry messages, whose segments have no other filler.
 */
export function withTrace(segment: Segment, trace: Trace): Segment {
  if (trace === "" || segment.bounds.length === 0) return segment;
  const bytes = Buffer.concat([Buffer.from(trace, "latin1"), segment.bytes]);
  return { ...segment, bytes, bounds: [trace.length, bytes.length] };
}

export function traceOfSegment({ bytes, bounds }: Segment): Trace {
  return bytes.toString("latin1", 0, bounds[0] ?? 0);
}

export function countEvents(segments: readonly Segment[]): number {
  let bounds = 0;
  for (const segment of segments) bounds += segment.bounds.length;
  return bounds / 2;
}

/** How many of the first `count` events are frames. */
export function countFrames(segments: readonly Segment[], count = Infinity): number {
  let frames = 0;
  for (const { kind, bounds } of segments) {
    const taken = Math.min(count, bounds.length / 2);
    if (kind === "frame") frames += taken;
    count -= taken;
  }
  return frames;
}

/** What is left of the segments behind their first `count` events, filler included. */
export function segmentsAfter(segments: readonly Segment[], count: number): Segment[] {
  if (count === 0) return [...segments];
  let left = 2 * count;
  for (const [index, segment] of segments.entries()) {
    if (left <= segment.bounds.length) {
      const rest = segmentAfter(segment, left / 2);
      return [...(rest.bytes.length + rest.bounds.length > 0 ? [rest] : []), ...segments.slice(index + 1)];
    }
    left -= segment.bounds.length;
  }
  return [];
}

/** What is left of a segment behind its first `count` events, of which there is at least one. */
export function segmentAfter({ kind, at, bytes, bounds }: Segment, count: number): Segment {
  const cut = bounds[2 * count - 1] as number;
  return { kind, at, bytes: bytes.subarray(cut), bounds: bounds.slice(2 * count).map((bound) => bound - cut) };
}

/** Writes a batch run by run, straight from the gateway's buffers. */
export class BatchWriter {
  hasPatches = false;
  readonly #writer: Writer;
  readonly #start: number;

  constructor({ gateway, number, protocol }: BatchHeader, writer = new Writer()) {
    this.#start = writer.length;
    this.#writer = writer.uint(FORMAT).string(gateway).uint(number).string(protocol);
  }

  get size(): number {
    return this.#writer.length;
  }

  /** Adds a run of the first `count` events. The session's bytes come as a Latin-1 string, as a gateway keeps them. */
  run(connection: number, first: number, session: string, segments: readonly Segment[], count: number): void {
    this.#writer.uint(connection).uint(first).string(session, "latin1");
    this.hasPatches ||= session.charCodeAt(0) === PATCH_MARK;
    writeSegments(this.#writer, segments, count);
  }

  finish(): Buffer {
    const blob = this.#writer.finish();
    if (this.hasPatches) blob[this.#start] = PATCHED_FORMAT;
    return blob;
  }
}

/** Writes the first `count` events. The filler between them is kept, since another codec may have to split it again. */
export function writeSegments(writer: Writer, segments: readonly Segment[], count = countEvents(segments)): void {
  writer.uint(count);
  for (let index = 0; count > 0; index++) {
    const { kind, at, bytes, bounds } = segments[index] as Segment;
    const taken = Math.min(count, bounds.length / 2);
    writer.uint(EVENT_KINDS.indexOf(kind)).float(at).uint(taken);
    let offset = 0;
    for (let bound = 0; bound < 2 * taken; bound++) {
      writer.uint((bounds[bound] as number) - offset);
      offset = bounds[bound] as number;
    }
    count -= taken;
    writer.bytes(count > 0 || offset === bytes.length ? bytes : bytes.subarray(0, offset));
  }
}

export function readSegments(reader: Reader): Segment[] {
  const segments: Segment[] = [];
  for (let left = reader.uint(); left > 0; ) {
    const segment = readSegment(reader);
    segments.push(segment);
    left -= segment.bounds.length / 2;
  }
  return segments;
}

/** Given a writer, the batch follows what that holds. */
export function encodeBatch(batch: Batch, begun?: Writer): Buffer {
  const writer = new BatchWriter(batch, begun);
  writer.hasPatches = batch.hasPatches === true;
  for (const { connection, first, session, segments } of batch.runs) {
    writer.run(connection, first, session.toString("latin1"), segments, countEvents(segments));
  }
  return writer.finish();
}

export function decodeBatch(blob: Buffer): Batch {
  const reader = new Reader(blob).format(hasPatches(blob) ? PATCHED_FORMAT : FORMAT);
  const batch: Batch = { gateway: reader.string(), number: reader.uint(), protocol: reader.string(), runs: [] };
  while (!reader.isDone) {
    batch.runs.push({
      connection: reader.uint(),
      first: reader.uint(),
      session: reader.bytes(),
      segments: readSegments(reader),
    });
  }
  return batch;
}

function readSegment(reader: Reader): Segment {
  const kind = EVENT_KINDS[reader.uint()] as EventKind;
  const at = reader.float();
  const bounds: number[] = [];
  for (let left = 2 * reader.uint(), offset = 0; left > 0; left--) {
    offset += reader.uint();
    bounds.push(offset);
  }
  return { kind, at, bytes: reader.bytes(), bounds };
}
