import { DEFAULTS, type Mode, modeOf, type Protocol } from "@halfsync/app";
import type { Flaw } from "@halfsync/codecs/splitter";
import {
  type Checkpoint,
  type EventKind,
  lateBytesAfter,
  type Run,
  type Segment,
  segmentsAfter,
  splitAgain,
  TRANSPORTS,
  unfinishedSegments,
} from "@halfsync/wire";
import type { OpenSession } from "../state/session.ts";
import { Bulk } from "./bulk.ts";
import { Cursor } from "./cursor.ts";

/** A live gateway queues a close alone. So a close behind other events ends the last run of a gateway that has stopped. */
export function isFinalRun(segments: readonly Segment[]): boolean {
  return segments.length > 1 && segments.at(-1)?.kind === "close";
}

/** What a position needs to know of its run. */
interface Reading {
  protocol: Protocol;
  session: OpenSession;
  /** Its gateway has stopped, so after a switch of mode this thread splits the rest itself. */
  isFinal: boolean;
  /** The most frames that `onFrames` may be given. */
  mostAtOnce: number;
}

/** Where a run is among its events, and the mode that reads them. */
export class Position {
  /** The number of the current event. An inserted event has that of the one behind it. */
  reached: number;
  isAtEnd = false;
  /** How many inserted events it has passed. */
  insertions = 0;
  mode: Mode | undefined;
  bulk: Bulk | undefined;
  /** What was discarded when this thread last split the events itself. */
  flaws: Flaw[] | undefined;
  readonly #reading: Reading;
  #cursor: Cursor;
  #inserted: Cursor | undefined;
  /** The events are no longer those that the job holds. */
  #isRewritten: boolean;
  /** What follows was split by a codec that is no longer in force, or came in plaintext. */
  #cutBy: "mode" | "tls" | undefined;

  constructor(reading: Reading, run: Run, checkpoint: Checkpoint | undefined) {
    this.#reading = reading;
    this.reached = checkpoint?.reached ?? run.first;
    this.#isRewritten = checkpoint !== undefined && checkpoint.resplit.length > 0;
    this.#cursor = new Cursor(checkpoint && this.#isRewritten ? checkpoint.resplit : run.segments);
    if (!this.#isRewritten) this.#cursor.skip(this.reached - run.first);
    this.#enterMode();
    if (!reading.isFinal || this.#isRewritten || this.reached !== run.first) return;
    if (run.segments.find(({ kind }) => kind !== "attach")?.bounds.length === 0) this.#splitAgain(run.segments);
  }

  /** At the current event. */
  get cursor(): Cursor {
    return this.#inserted ?? this.#cursor;
  }

  get kind(): EventKind {
    return this.cursor.segment.kind;
  }

  /** Whether only inserted events are left before the close. */
  get isClosing(): boolean {
    return this.#cursor.segment.kind === "close";
  }

  /** The events from the current one on, without any that is inserted. */
  get rest(): Segment[] {
    return this.isAtEnd ? [] : this.#cursor.rest;
  }

  get rewritten(): Segment[] {
    return this.#isRewritten ? this.rest : [];
  }

  /** Puts an event before the current one. It is stored nowhere, so the session must show that it is due. */
  insert(segment: Segment): void {
    this.#inserted = new Cursor([segment]);
  }

  /** Goes on with another event, though the run was at its end. */
  append(segment: Segment): void {
    this.#cursor = new Cursor([segment]);
    this.#isRewritten = true;
    this.isAtEnd = false;
  }

  /** The current event voids the way that those behind it were split. */
  cut(by: "mode" | "tls"): void {
    if (this.#inserted) return;
    const { session } = this.#reading;
    session.update({ cuts: session.fields.cuts + 1 });
    this.#cutBy = this.#cutBy === "tls" ? "tls" : by;
  }

  /** Moves past so many events. Returns whether they ended in a cut. */
  pass(count: number): boolean {
    if (this.#inserted) {
      this.#inserted = undefined;
      this.insertions++;
      return false;
    }
    const [cursor, cutBy] = [this.#cursor, this.#cutBy];
    const behindCut = cutBy && this.#reading.isFinal ? segmentsAfter(cursor.rest, count) : undefined;
    const lateBytes = cutBy && this.#lateBytesAfter(count);
    cursor.skip(count);
    this.reached += count;
    // After a cut, the events that follow are the gateway's again, if there still is one.
    this.isAtEnd = cursor.isAtEnd || (cutBy !== undefined && !behindCut);
    if (!cutBy) return false;
    this.#cutBy = undefined;
    // If the gateway stops before it sees this cut, the reaper needs these, and has no codec to ask.
    this.#reading.session.update({ cutAt: this.reached, lateBytes });
    if (behindCut && !this.isAtEnd) {
      this.#enterMode();
      this.#splitAgain(cutBy === "tls" ? behindCut.slice(-1) : behindCut, lateBytes);
    }
    return true;
  }

  /** The last of so many frames may have ended with half a terminator, such as the CR of a CRLF. */
  #lateBytesAfter(count: number): Buffer | undefined {
    const last = this.#cursor.fork();
    last.skip(count - 1);
    return this.mode && last.segment.kind === "frame"
      ? lateBytesAfter(this.mode.codec, last.payload.at(-1))
      : undefined;
  }

  #enterMode(): void {
    const { protocol, session, mostAtOnce } = this.#reading;
    this.mode = modeOf(protocol, session.fields.mode);
    this.bulk = this.mode?.onFrames && new Bulk(mostAtOnce);
  }

  /** Splits the rest of a final run as its gateway would have. The close stays last. */
  #splitAgain(rest: Segment[], lateBytes?: Buffer): void {
    const { protocol, session } = this.#reading;
    if (!this.mode || TRANSPORTS[session.fields.transport].carriesMessages) return;
    const close = rest.at(-1) as Segment;
    const { segments, splitter, readAt } = splitAgain(rest.slice(0, -1), {
      codec: this.mode.codec,
      maxFrameBytes: protocol.maxFrameBytes ?? DEFAULTS.maxFrameBytes,
      lateBytes,
      hasEnded: close.bytes.toString() === "client",
    });
    this.#cursor = new Cursor([...segments, ...unfinishedSegments(splitter, readAt), close]);
    this.flaws = [...segments.flatMap(({ flaws = [] }) => flaws), splitter.unfinished ?? []].flat();
    this.#isRewritten = true;
  }
}
