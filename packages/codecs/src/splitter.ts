import { placesOf, toError } from "@halfsync/errors";
import type { Codec } from "./codec.ts";
import { lookOf } from "./diagnosis.ts";

/** Something wrong with a stream that is counted and logged, and that the stream survives. */
export interface Flaw {
  why: string;
  /** How many bytes were discarded for it, which may be none. */
  bytes: number;
}

/** A flaw, behind that many of a cut's frames. */
export interface PlacedFlaw extends Flaw {
  frames: number;
}

/** Whether a byte is the rest of the terminator of the frame before it. */
type LateByteTest = (next: number) => boolean;

/** A stretch of a stream, and the frames in it. */
export interface Cut {
  /** Every byte of the stretch, filler included, so that it can be split again by another codec. */
  bytes: Buffer;
  /** The start and the end of each frame, in turn. */
  bounds: number[];
  /** In order, and one at most between two frames. */
  flaws: PlacedFlaw[] | undefined;
}

const NOTHING = Buffer.alloc(0);

/** Drives a codec over one stream: keeps the unfinished frame, enforces the size limit, and distrusts the codec. */
export class Splitter {
  /** Why the stream cannot be split further. Bytes from there on are kept, but not looked at. */
  fault: string | undefined;
  readonly #codec: Codec<unknown, never>;
  readonly #maxFrameBytes: number;
  #store: Buffer = NOTHING;
  #held = 0;
  #scanned = 0;
  /** The codec is not asked again until this many bytes are held. */
  #needed = 0;

  /** The bytes that wait are not diagnosed again until this many are held, which keeps that linear. */
  #diagnoseAt = 1;
  #isLateByte: LateByteTest | undefined;

  /** `isLateByte` is for a stream whose last frame was split by another codec. */
  constructor(codec: Codec<unknown, never>, maxFrameBytes: number, isLateByte?: LateByteTest) {
    this.#isLateByte = isLateByte;
    this.#codec = codec;
    this.#maxFrameBytes = maxFrameBytes;
  }

  /** The bytes that are not yet part of a frame. */
  get rest(): Buffer {
    return this.#store.subarray(0, this.#held);
  }

  get held(): number {
    return this.#held;
  }

  /** Takes the next bytes, which the result may refer to, and returns whatever they complete. */
  push(chunk: Buffer): Cut | undefined {
    const continues = this.#held > 0;
    if (continues) this.#hold(chunk);
    const bytes = continues ? this.rest : chunk;
    const cut: Cut = { bytes, bounds: [], flaws: undefined };
    const used = this.fault === undefined && bytes.length >= Math.max(1, this.#needed) ? this.#split(cut) : 0;
    if (used === 0) {
      if (!continues) this.#hold(chunk);
      return undefined;
    }
    this.#clear();
    if (used === bytes.length) return cut;
    this.#hold(bytes.subarray(used));
    cut.bytes = bytes.subarray(0, used);
    return cut;
  }

  /** The input has ended: returns the rest as a last frame, if the codec says that it is one. */
  end(): Cut | undefined {
    const bytes = this.rest;
    if (this.fault !== undefined || bytes.length === 0) return undefined;
    try {
      if (!this.#codec.isLastFrame(bytes)) return undefined;
    } catch (error) {
      this.fault = threw(error);
      return undefined;
    }
    const why = this.#diagnose(true);
    this.#clear();
    return { bytes, bounds: [0, bytes.length], flaws: why === undefined ? undefined : [{ why, bytes: 0, frames: 0 }] };
  }

  /** Why the bytes that wait may never become a frame. A stream is told this once. */
  doubt(): Flaw | undefined {
    if (this.#held < this.#diagnoseAt) return undefined;
    const why = this.#diagnose(false);
    this.#diagnoseAt = why === undefined ? this.#held + Math.ceil(this.#held / 8) : Infinity;
    return why === undefined ? undefined : { why, bytes: 0 };
  }

  /** What is lost if no more of the stream is read. */
  get unfinished(): Flaw | undefined {
    if (this.#held === 0) return undefined;
    const causes = [this.fault ?? "the connection ended inside a frame", this.#diagnose(true) ?? lookOf(this.rest)];
    return { why: causes.filter(Boolean).join("; "), bytes: this.#held };
  }

  #diagnose(hasEnded: boolean): string | undefined {
    try {
      return this.#codec.diagnose?.(this.rest, hasEnded);
    } catch (error) {
      return threw(error);
    }
  }

  /** Fills in the cut's frames and flaws, and returns how many bytes were used. */
  #split(cut: Cut): number {
    const { bytes, bounds } = cut;
    const codec = this.#codec;
    const limit = this.#maxFrameBytes + codec.overhead;
    let start = 0;
    this.#needed = 0;
    try {
      if (this.#isLateByte?.(bytes[0] as number)) start++;
      while (start < bytes.length) {
        const available = bytes.length - start;
        let answer = codec.splitAt(bytes, start, this.#scanned);
        if (typeof answer === "number" && answer > limit && available > limit) {
          // The size of a read must not decide: a codec that takes whatever has arrived is shown only what fits.
          answer = codec.splitAt(bytes.subarray(0, start + limit), start, this.#scanned);
        }
        if (answer === undefined) {
          this.#scanned = available;
          if (available > limit) this.fault = this.#tooLong();
          break;
        }
        if (typeof answer !== "number" && "fatal" in answer) {
          this.fault = answer.fatal;
          break;
        }
        const length = typeof answer === "number" ? answer : answer.skip;
        if (!Number.isInteger(length) || length < 1) {
          this.fault = `the codec made no progress: split answered with a length of ${length}`;
          break;
        }
        if (length > limit && (typeof answer === "number" || length > available)) {
          this.fault = this.#tooLong();
          break;
        }
        if (length > available) {
          this.#needed = length;
          break;
        }
        if (typeof answer === "number") bounds.push(start, start + length);
        else if (answer.why !== undefined) addFlaw(cut, start, length, answer.why);
        start += length;
        this.#scanned = 0;
      }
      const mayGoOn = codec.extendsTerminator !== undefined && bounds.at(-1) === bytes.length;
      this.#isLateByte = mayGoOn ? lateByteTest(codec, bytes[bytes.length - 1]) : undefined;
    } catch (error) {
      this.fault = threw(error);
    }
    return start;
  }

  #tooLong(): string {
    return `a frame is longer than maxFrameBytes (${this.#maxFrameBytes})`;
  }

  /** Doubling keeps a frame that arrives in small pieces linear; nothing is allocated for a length that is only claimed. */
  #hold(chunk: Buffer): void {
    const length = this.#held + chunk.length;
    if (length > this.#store.length) {
      const grown = Buffer.allocUnsafeSlow(Math.max(length, Math.min(2 * this.#held, this.#needed || Infinity)));
      grown.set(this.rest);
      this.#store = grown;
    }
    this.#store.set(chunk, this.#held);
    this.#held = length;
  }

  #clear(): void {
    this.#store = NOTHING;
    this.#held = 0;
    if (this.#diagnoseAt < Infinity) this.#diagnoseAt = 1;
  }
}

/** The test for the byte behind a frame of this codec that ended with `last`, if its terminators can go on. */
function lateByteTest(codec: Codec<unknown, never>, last: number | undefined): LateByteTest | undefined {
  const { extendsTerminator } = codec;
  return extendsTerminator && last !== undefined ? (next) => extendsTerminator(last, next) : undefined;
}

/** Damage between the same two frames is one flaw, so that junk cannot take more memory than frames do. */
function addFlaw(cut: Cut, start: number, bytes: number, why: string): void {
  cut.flaws ??= [];
  const [frames, previous] = [cut.bounds.length / 2, cut.flaws.at(-1)];
  if (previous?.frames === frames) {
    previous.bytes += bytes;
    return;
  }
  const look = lookOf(cut.bytes.subarray(start, start + bytes));
  cut.flaws.push({ why: look === undefined ? why : `${why}; ${look}`, bytes, frames });
}

/** The error's message could quote the payload, so only its kind and its place are told. */
function threw(thrown: unknown): string {
  const error = toError(thrown);
  const place = placesOf(error).find((line) => !line.includes("node:"));
  return `the codec threw ${error.name} ${place?.trim() ?? ""}`.trim();
}
