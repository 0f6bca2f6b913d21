import type { Mode } from "@halfsync/app";
import { type Cut, type Flaw, type PlacedFlaw, Splitter } from "@halfsync/codecs/splitter";
import {
  type EventKind,
  eventSegment,
  lateBytesAfter,
  type Segment,
  segmentAfter,
  splitAgain,
  type Trace,
  traceOfSegment,
  unfinishedSegments,
  withTrace,
} from "@halfsync/wire";
import { isBlank } from "./blank.ts";

/** What a segment and a frame cost to keep, besides their bytes. A flood of empty lines must reach the input limit too. */
const SEGMENT_COST = 256;
const BOUND_COST = 8;
const FLAW_COST = 64;

const NO_SEGMENT = eventSegment("frame", 0);

const costOf = ({ bytes, bounds }: Segment) => SEGMENT_COST + bytes.length + BOUND_COST * bounds.length;

/** The final byte of a segment that ends with a frame. */
const finalByteOf = ({ bytes, bounds }: Segment) =>
  bounds.at(-1) === bytes.length ? bytes[bytes.length - 1] : undefined;

/** A connection's events, from when they arrive until they are seen committed. */
export class Inbox {
  /** How many events wait, or are in flight. */
  count = 0;
  /** The memory that they take. */
  size = 0;
  /** The number of the first of them. */
  first = 0;
  /** The segments before `#head` are committed. They are cut off only now and then, so that a long inbox drains in linear time. */
  #segments: Segment[] = [];
  #head = 0;
  /** The timers' events that wait, by name. */
  #timers: Map<string, Segment> | undefined;
  /** A switch of mode may yet make frames of what one codec discards, so a flaw waits for the events before it. */
  #flaws: Map<Segment, PlacedFlaw[]> | undefined;
  readonly #onFlaw: (flaw: Flaw) => void;
  /** The final byte of the last committed frame, if a read ended there and no later byte has been dropped. */
  #lastByte: number | undefined;
  readonly #maxFrameBytes: number;
  #codec: Mode["codec"];
  #splitter: Splitter;
  #readAt = 0;
  #hasEnded = false;

  constructor(codec: Mode["codec"], maxFrameBytes: number, onFlaw: (flaw: Flaw) => void) {
    this.#onFlaw = onFlaw;
    this.#maxFrameBytes = maxFrameBytes;
    this.#codec = codec;
    this.#splitter = new Splitter(codec, maxFrameBytes);
  }

  get oldest(): Segment | undefined {
    return this.#segments[this.#head];
  }

  get segments(): Segment[] {
    return this.#segments.slice(this.#head);
  }

  /** The size of the frame that is still arriving. */
  get partial(): number {
    return this.#splitter.held;
  }

  /** Why the stream cannot be split further. A switch of mode may yet clear it. */
  get fault(): string | undefined {
    return this.#splitter.fault;
  }

  /** Splits bytes of a stream, which it keeps. Returns how many frames they complete. */
  read(bytes: Buffer, at: number): number {
    this.#readAt = at;
    return this.#addCut(this.#splitter.push(bytes), at);
  }

  /** The stream has ended. Returns 1 if its last bytes were a frame. */
  end(): number {
    this.#hasEnded = true;
    return this.#addCut(this.#splitter.end(), this.#readAt);
  }

  add(kind: EventKind, at: number, payload?: string | Buffer, trace: Trace = ""): void {
    const segment = withTrace(eventSegment(kind, at, payload), trace);
    this.#push(segment);
    if (kind !== "timer") return;
    this.#timers ??= new Map();
    this.#timers.set(String(payload), segment);
  }

  /** Adds a whole message, and returns how many frames that is. A blank one is none, but is kept in case of a switch. */
  addMessage(bytes: Buffer, at: number, trace: Trace = ""): number {
    if (isBlank(bytes, this.#codec)) return this.#addCut({ bytes, bounds: [], flaws: undefined }, at);
    this.add("frame", at, bytes, trace);
    return 1;
  }

  /** Has another codec say which of the messages are blank. Returns by how many the frames have grown. */
  rejudge(codec: Mode["codec"]): number {
    const { count } = this;
    this.#codec = codec;
    for (const segment of this.#takeAll()) {
      if (segment.kind === "frame")
        this.addMessage(segment.bytes.subarray(segment.bounds[0]), segment.at, traceOfSegment(segment));
      else this.#push(segment);
    }
    return this.count - count;
  }

  /** Takes a timer's event back, if it waits. Its segment stays, with no event in it. */
  withdrawTimer(name: string): void {
    const segment = this.#timers?.get(name);
    if (!segment) return;
    this.#timers?.delete(name);
    this.size -= costOf(segment);
    segment.bounds = [];
    this.size += costOf(segment);
    this.count--;
  }

  /**
   * The next run: `most` events at most, in about `bytes`. A timer begins a run of its own, as it may yet be cleared. So does
   * an attach, since an actor takes a connection in only at the start of a run.
   */
  nextRun(most: number, mostBytes: number): { segments: Segment[]; events: number; bytes: number } {
    let [events, bytes, end] = [0, 0, this.#head];
    for (; end < this.#segments.length; end++) {
      const segment = this.#segments[end] as Segment;
      const beginsRun = segment.kind === "timer" || segment.kind === "attach";
      if (events > 0 && (events >= most || bytes + segment.bytes.length > mostBytes || beginsRun)) break;
      events += segment.bounds.length / 2;
      bytes += segment.bytes.length;
    }
    return { segments: this.#segments.slice(this.#head, end), events: Math.min(events, most), bytes };
  }

  /** Forgets the events before this number. */
  dropUpTo(number: number): void {
    let left = number - this.first;
    this.count -= left;
    this.first = number;
    while (left > 0) {
      const segment = this.#segments[this.#head] as Segment;
      const taken = Math.min(left, segment.bounds.length / 2);
      left -= taken;
      this.size -= costOf(segment);
      if (segment.kind === "timer" && taken > 0) this.#timers?.delete(segment.bytes.toString());
      // What trails the last frame was filler to this codec, but the next one may need it.
      const hasRest =
        left === 0 && (2 * taken < segment.bounds.length || segment.bounds.at(-1) !== segment.bytes.length);
      const rest = hasRest ? segmentAfter(segment, taken) : NO_SEGMENT;
      if (segment.kind === "frame") this.#lastByte = hasRest ? undefined : finalByteOf(segment);
      if (this.#flaws) this.#passFlaws(segment, hasRest ? taken : Infinity, rest);
      this.#segments[this.#head] = rest;
      if (hasRest) this.size += costOf(rest);
      else this.#head++;
    }
    if (2 * this.#head < this.#segments.length) return;
    this.#segments = this.segments;
    this.#head = 0;
  }

  /** Once no event is left that could ask for a switch, forgets the filler that was kept for one, and tells of flaws. */
  dropFiller(): void {
    if (this.count > 0) return;
    if (this.size > 0) {
      this.#reportFlaws();
      if (this.#takeAll().some(({ kind }) => kind === "frame")) this.#lastByte = undefined;
    }
    this.#report(this.#splitter.doubt());
  }

  /** Gives up all that it holds, the frame that is still arriving included. */
  takeEverything(): Segment[] {
    const unfinished = unfinishedSegments(this.#splitter, this.#readAt);
    this.#timers = undefined;
    this.#reportFlaws();
    this.dropPartial();
    return [...this.#takeAll(), ...unfinished];
  }

  /** Splits all that is kept again, by another codec. Returns by how many the frames have grown. */
  resplit(codec: Mode["codec"]): number {
    const { count } = this;
    const behind = [...this.#takeAll(), ...unfinishedSegments(this.#splitter, this.#readAt)];
    const { segments, splitter, awaitsLateByte } = splitAgain(behind, {
      codec,
      maxFrameBytes: this.#maxFrameBytes,
      lateBytes: lateBytesAfter(this.#codec, this.#lastByte),
      hasEnded: this.#hasEnded,
    });
    this.#codec = codec;
    this.#splitter = splitter;
    if (!awaitsLateByte) this.#lastByte = undefined;
    for (const segment of segments) {
      if (segment.kind === "frame") this.#addCut({ flaws: undefined, ...segment }, segment.at);
      else this.#push(segment);
    }
    return this.count - count;
  }

  /** Forgets every frame, whole or not. Returns how many whole ones there were. */
  discardFrames(): number {
    const { count, partial } = this;
    if (partial > 0)
      this.#onFlaw({ why: "an unfinished frame came behind a request for TLS, or a refusal", bytes: partial });
    this.#lastByte = undefined;
    this.#resetSplitter();
    for (const segment of this.#takeAll()) if (segment.kind !== "frame") this.#push(segment);
    return count - this.count;
  }

  /** Frees the frame that is still arriving, when no more of it will be read. */
  dropPartial(): void {
    if (this.partial === 0) return;
    this.#report(this.#splitter.unfinished);
    this.#resetSplitter();
  }

  #resetSplitter(): void {
    this.#splitter = new Splitter(this.#codec, this.#maxFrameBytes);
  }

  #report(flaw: Flaw | undefined): void {
    if (flaw) this.#onFlaw(flaw);
  }

  #reportFlaws(): void {
    for (const flaws of this.#flaws?.values() ?? []) for (const flaw of flaws) this.#onFlaw(flaw);
  }

  /** Reports the flaws that lie before a segment's committed frames. The others go with what is left of it. */
  #passFlaws(segment: Segment, committed: number, rest: Segment): void {
    const flaws = this.#flaws?.get(segment) ?? [];
    this.#flaws?.delete(segment);
    const later: PlacedFlaw[] = [];
    for (const flaw of flaws) {
      flaw.frames -= committed;
      if (flaw.frames < 0) this.#onFlaw(flaw);
      else later.push(flaw);
    }
    this.size -= FLAW_COST * (flaws.length - later.length);
    if (later.length > 0) this.#flaws?.set(rest, later);
  }

  #takeAll(): Segment[] {
    const { segments } = this;
    this.#segments = [];
    this.#flaws = undefined;
    this.#head = this.count = this.size = 0;
    return segments;
  }

  #addCut(cut: Cut | undefined, at: number): number {
    if (!cut) return 0;
    const { bytes, bounds, flaws } = cut;
    if (bounds.length === 0 && this.count === 0) {
      this.#lastByte = undefined;
      for (const flaw of flaws ?? []) this.#onFlaw(flaw);
      return 0;
    }
    const segment: Segment = { kind: "frame", at, bytes, bounds };
    this.#push(segment);
    if (flaws) {
      this.#flaws ??= new Map();
      this.#flaws.set(segment, flaws);
      this.size += FLAW_COST * flaws.length;
    }
    return bounds.length / 2;
  }

  #push(segment: Segment): void {
    this.#segments.push(segment);
    this.count += segment.bounds.length / 2;
    this.size += costOf(segment);
  }
}
