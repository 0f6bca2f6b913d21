import { hash } from "node:crypto";

/** A repeatable stream of choices. Each part of a run has its own, so that timing does not shift another's. */
export class Random {
  #state;

  constructor(seed, part) {
    this.#state = hash("sha256", `${seed}/${part}`, "buffer").readInt32LE();
  }

  /** From 0 up to 1, by SplitMix32. */
  fraction() {
    this.#state = (this.#state + 0x9e3779b9) | 0;
    let bits = Math.imul(this.#state ^ (this.#state >>> 16), 0x21f0aaad);
    bits = Math.imul(bits ^ (bits >>> 15), 0x735a2d97);
    return ((bits ^ (bits >>> 15)) >>> 0) / 2 ** 32;
  }

  /** A whole number from `least` to `most`. */
  between(least, most) {
    return least + Math.floor(this.fraction() * (most - least + 1));
  }

  oneIn(count) {
    return this.between(1, count) === 1;
  }

  pick(items) {
    return items[this.between(0, items.length - 1)];
  }
}
