import { randomId } from "@halfsync/wire";

/** The ids and numbers that one callback thread hands out. */
export class Serials {
  readonly #thread = randomId();
  #ids = 0;
  #lastParked = 0;

  /** For a receipt or a post. */
  nextId(): string {
    return `${this.#thread}-${++this.#ids}`;
  }

  /** An actor's parked events are replayed by their numbers. These rise with the broker's time, and so across workers. */
  nextParkedNumber(now: number): number {
    this.#lastParked = Math.max(this.#lastParked + 1, Math.floor(1000 * now));
    return this.#lastParked;
  }
}
