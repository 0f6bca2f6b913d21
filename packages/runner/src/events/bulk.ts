import type { Frame, Mode } from "@halfsync/app";
import type { Segment } from "@halfsync/wire";
import type { Cursor } from "./cursor.ts";

/** How many frames `onFrames` is given. The span halves on a failure, to find the bad frame, and doubles on a success. */
export class Bulk {
  /** How many frames the attempt under way covers. */
  #covered = 1;
  readonly #most: number;
  #span: number;

  constructor(most: number) {
    this.#most = most;
    this.#span = most;
  }

  /** The frames from the cursor on. They stop short of one that cannot be decoded, which then fails alone. */
  gather(from: Cursor, { codec }: Mode, frameAt: (segment: Segment, offset: number) => Frame): [unknown[], Frame[]] {
    const messages: unknown[] = [];
    const frames: Frame[] = [];
    const ahead = from.fork();
    for (; !ahead.isAtEnd && ahead.segment.kind === "frame" && frames.length < this.#span; ahead.skip(1)) {
      try {
        messages.push(ahead.decode(codec));
      } catch (error) {
        if (frames.length === 0) throw error;
        break;
      }
      frames.push(frameAt(ahead.segment, frames.length));
    }
    this.#covered = frames.length;
    return [messages, frames];
  }

  /** The attempt has succeeded. Returns how many frames it covered. */
  succeed(): number {
    const covered = this.#covered;
    this.#covered = 1;
    this.#span = Math.min(2 * this.#span, this.#most);
    return covered;
  }

  /** The attempt has failed. False if it was a single frame's, which cannot be halved. */
  halve(): boolean {
    if (this.#covered === 1) return false;
    this.#span = Math.ceil(this.#covered / 2);
    this.#covered = 1;
    return true;
  }
}
