import { createHash } from "node:crypto";

/** A repeatable stream of choices. Each part of a run has its own, so that timing does not shift another's. */
export class Random {
  #name;
  #draws = 0;

  constructor(seed, part) {
    this.#name = `${seed}/${part}`;
  }

  /** A whole number from `least` to `most`. */
  between(least, most) {
    const digest = createHash("sha256")
      .update(`${this.#name}/${this.#draws++}`)
      .digest();
    return least + (digest.readUInt32LE() % (most - least + 1));
  }

  oneIn(count) {
    return this.between(1, count) === 1;
  }

  pick(items) {
    return items[this.between(0, items.length - 1)];
  }
}
