/** A batch should keep a worker's thread busy for about this long, so that slow work spreads over all workers. */
const BATCH_MS = 10;
/** The weight of earlier measurements halves with each such stretch of work. */
const HALF_LIFE_MS = 20;

/** Learns what a protocol's callbacks cost, from the busy time that comes with each commit. */
export class Pace {
  #busyMs = 1;
  #units = 1;

  /** How many callbacks one batch may hold. */
  get unitsPerBatch(): number {
    return Math.max(1, Math.floor((BATCH_MS * this.#units) / this.#busyMs));
  }

  observe(busyMs: number, units: number): void {
    if (units === 0) return;
    const kept = 0.5 ** (busyMs / HALF_LIFE_MS);
    this.#busyMs = this.#busyMs * kept + Math.max(busyMs, 0.001);
    this.#units = this.#units * kept + units;
  }
}
