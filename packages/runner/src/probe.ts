const TURNS = 0;
const STEPS = 1;
const BACKING_OFF = 2;
const RECORDS = 3;
const JOB = 4;
const RUN = 5;
const OFFSET = 6;
const ATTEMPT = 7;

/** A suspect runs after this long even if the broker has not answered. */
const RECORD_MS = 500;

/** Where a callback thread is, in shared memory, so that it can be read even when that thread is blocked or dead. */
export class Probe {
  readonly cells: Int32Array;

  constructor(cells: Int32Array = new Int32Array(new SharedArrayBuffer(8 * 4))) {
    this.cells = cells;
  }

  /** Changes whenever the loop turns. */
  get turns(): number {
    return Atomics.load(this.cells, TURNS);
  }

  /** Changes whenever a callback returns or settles. */
  get steps(): number {
    return Atomics.load(this.cells, STEPS);
  }

  /** The callback that is running, unless it is past its first `await`. The offset is its event's place in the run. */
  get running(): { job: number; run: number; offset: number; attempt: number } | undefined {
    const [job = 0, run = 0, offset = 0, attempt = 0] = this.cells.slice(JOB);
    return job === 0 ? undefined : { job, run, offset, attempt };
  }

  /** Runs that are waiting to retry. */
  get backingOff(): number {
    return Atomics.load(this.cells, BACKING_OFF);
  }

  countBackOff(change: 1 | -1): void {
    (this.cells[BACKING_OFF] as number) += change;
  }

  /** Asks the supervisor to record something, and blocks this thread until it says `recorded`. */
  awaitRecord(ask: () => void): void {
    const records = Atomics.load(this.cells, RECORDS);
    ask();
    Atomics.wait(this.cells, RECORDS, records, RECORD_MS);
  }

  recorded(): void {
    Atomics.add(this.cells, RECORDS, 1);
    Atomics.notify(this.cells, RECORDS);
  }

  turn(): void {
    (this.cells[TURNS] as number)++;
  }

  enter(job: number, run: number, offset: number, attempt: number): void {
    const { cells } = this;
    cells[RUN] = run;
    cells[OFFSET] = offset;
    cells[ATTEMPT] = attempt;
    cells[JOB] = job;
  }

  leave(): void {
    this.cells[JOB] = 0;
    (this.cells[STEPS] as number)++;
  }
}
