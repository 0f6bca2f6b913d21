import { placesOf, toError } from "@halfsync/errors";
import type { Codec } from "./codec.ts";

/** A stretch of a stream, and the frames in it. */
export interface Cut {
  /** Every byte of the stretch, filler included, so that it can be split again by another codec. */
  bytes: Buffer;
  /** The start and the end of each frame, in turn. */
  bounds: number[];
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

  constructor(codec: Codec<unknown, never>, maxFrameBytes: number) {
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
    const bounds: number[] = [];
    const used = this.fault === undefined && bytes.length >= this.#needed ? this.#split(bytes, bounds) : 0;
    if (used === 0) {
      if (!continues) this.#hold(chunk);
      return undefined;
    }
    this.#clear();
    if (used === bytes.length) return { bytes, bounds };
    this.#hold(bytes.subarray(used));
    return { bytes: bytes.subarray(0, used), bounds };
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
    this.#clear();
    return { bytes, bounds: [0, bytes.length] };
  }

  /** Fills `bounds`, and returns how many bytes were used. */
  #split(bytes: Buffer, bounds: number[]): number {
    const codec = this.#codec;
    const limit = this.#maxFrameBytes + codec.overhead;
    let start = 0;
    this.#needed = 0;
    try {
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
        start += length;
        this.#scanned = 0;
      }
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
  }
}

/** The error's message could quote the payload, so only its kind and its place are told. */
function threw(thrown: unknown): string {
  const error = toError(thrown);
  const place = placesOf(error).find((line) => !line.includes("node:"));
  return `the codec threw ${error.name} ${place?.trim() ?? ""}`.trim();
}
