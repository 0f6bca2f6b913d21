import type { Mode } from "@halfsync/app";
import { HalfsyncError, placesOf, toError } from "@halfsync/errors";
import { type Segment, segmentsAfter, type TaskEnd } from "@halfsync/wire";

/** A position among a run's events. */
export class Cursor {
  /** The segment of the current event. */
  segment: Segment;
  isAtEnd = false;
  readonly #segments: readonly Segment[];
  #index: number;
  #bound: number;
  #taskEnd: TaskEnd | undefined;

  constructor(segments: readonly Segment[], index = 0, bound = 0) {
    this.#segments = segments;
    this.#index = index;
    this.#bound = bound;
    this.segment = segments[index] as Segment;
    // A segment may hold no event.
    this.skip(0);
  }

  get payload(): Buffer {
    const { bytes, bounds } = this.segment;
    return bytes.subarray(bounds[this.#bound], bounds[this.#bound + 1]);
  }

  /** The payload of an event of that kind. */
  get taskEnd(): TaskEnd {
    this.#taskEnd ??= JSON.parse(this.payload.toString()) as TaskEnd;
    return this.#taskEnd;
  }

  decode(codec: Mode["codec"]): unknown {
    const { bytes, bounds } = this.segment;
    try {
      return codec.decodeAt(bytes, bounds[this.#bound] as number, bounds[this.#bound + 1] as number);
    } catch (cause) {
      const thrown = toError(cause);
      const error = new HalfsyncError("HS_BAD_FRAME", `The frame cannot be decoded: ${thrown.message}`, { cause });
      // Logs and parked frames keep no cause, and the place that matters is in the codec.
      error.stack = [error, ...placesOf(thrown)].join("\n");
      throw error;
    }
  }

  skip(count: number): void {
    this.#taskEnd = undefined;
    this.#bound += 2 * count;
    while (this.#bound >= this.segment.bounds.length) {
      this.#bound -= this.segment.bounds.length;
      const next = this.#segments[++this.#index];
      this.isAtEnd = next === undefined;
      if (!next) return;
      this.segment = next;
    }
  }

  /** The events from the current one on. */
  get rest(): Segment[] {
    return this.isAtEnd ? [] : segmentsAfter(this.#segments.slice(this.#index), this.#bound / 2);
  }

  /** How many frames follow one another from here, and their size. */
  framesAhead(): { count: number; bytes: number } {
    const ahead = { count: 0, bytes: 0 };
    for (const { kind, bounds, bytes } of this.rest) {
      if (kind !== "frame") break;
      ahead.count += bounds.length / 2;
      ahead.bytes += bytes.length;
    }
    return ahead;
  }

  /** Another cursor at the same place, for looking ahead. */
  fork(): Cursor {
    return new Cursor(this.#segments, this.#index, this.#bound);
  }
}
