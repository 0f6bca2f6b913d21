const LEAST_MS = 0.001;
const STEP = Math.log(1.01);

/** A histogram in steps of 1%, from a microsecond to minutes. */
export class Latencies {
  readonly #counts = new Float64Array(2000);
  #lastMs = LEAST_MS;
  #lastBucket = 0;

  /** Frames that travel together take the same time, so the logarithm is taken once for them all. */
  add(ms: number): void {
    if (ms !== this.#lastMs) {
      this.#lastMs = ms;
      this.#lastBucket = Math.round(Math.log(Math.max(ms / LEAST_MS, 1)) / STEP);
    }
    this.#counts[this.#lastBucket] = (this.#counts[this.#lastBucket] ?? 0) + 1;
  }

  /** The time within which that share of the frames came back, in milliseconds. */
  quantile(share: number): number {
    let left = share * this.#counts.reduce((sum, count) => sum + count);
    const bucket = this.#counts.findIndex((count) => {
      left -= count;
      return left <= 0;
    });
    return LEAST_MS * Math.exp(bucket * STEP);
  }
}
