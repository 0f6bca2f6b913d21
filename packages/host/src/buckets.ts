/** The upper bounds of every histogram of time. */
export const BOUNDS_MS = [0.1, 0.5, 1, 2.5, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 10_000, 60_000, Infinity];

const SUM = BOUNDS_MS.length;

/** A histogram in plain numbers: cheap enough for every frame, and in memory that two threads can share. */
export class Buckets {
  /** A count for each bound, then the sum. */
  readonly cells: Float64Array;

  constructor(cells: Float64Array = new Float64Array(new SharedArrayBuffer((SUM + 1) * 8))) {
    this.cells = cells;
  }

  observe(ms: number, times = 1): void {
    let index = 0;
    while (ms > (BOUNDS_MS[index] as number)) index++;
    (this.cells[index] as number) += times;
    (this.cells[SUM] as number) += Math.max(ms, 0) * times;
  }

  get sumMs(): number {
    return this.cells[SUM] as number;
  }
}
