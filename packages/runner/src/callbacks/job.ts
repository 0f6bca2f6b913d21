import {
  asBuffer,
  type BatchHeader,
  type Commit,
  type ConnectionBlob,
  checkpointField,
  encodeEntry,
  finishedField,
  type JobData,
  NO_BYTES,
  type ParkedEvents,
  type Progress,
  type ProgressField,
  packMail,
  type Receipt,
  readProgress,
} from "@halfsync/broker";
import { emptyTally, type JobCommit } from "../messages.ts";
import type { Context } from "./context.ts";
import type { Run } from "./run.ts";

/** Once this much waits to be committed, the job's runs wait too. */
const MAX_UNCOMMITTED_BYTES = 2 ** 22;
/** One stall is a worker that was killed. More may be a frame that kills workers. */
const STALLS_BEFORE_CARE = 2;

/** What has gathered for a job's next commit, besides its runs' own reports. */
export class Pending {
  readonly tally = emptyTally();
  readonly records: ConnectionBlob[] = [];
  readonly receipts: Receipt[] = [];
  readonly answers: Commit["answers"] = [];
  readonly parked: ParkedEvents[] = [];
  /** Callbacks that succeeded. */
  units = 0;
  /** Time inside callbacks, up to their return or their first `await`. */
  busyMs = 0;
  hasAwaited = false;
  bytes = 0;
  applied: PromiseWithResolvers<void> | undefined;
}

/** A job on the callback thread. It gathers what its runs do into commits, of which one at a time is on its way. */
export class OpenJob {
  readonly context: Context;
  readonly id: number;
  readonly header: BatchHeader;
  readonly progress: Progress;
  readonly isReplay: boolean;
  /** Each event is marked as started before it is attempted, so that one which kills its worker can be told apart. */
  readonly isCareful: boolean;
  pending = new Pending();
  isDropped = false;
  /** In a replay: an event has failed again, so those behind it are parked again. */
  hasFailed = false;
  /** How many runs are waiting to retry. */
  backingOff = 0;
  readonly #unfinished = new Set<Run>();
  #touched: Run[] = [];
  #inFlight: Pending | undefined;

  constructor(context: Context, id: number, data: JobData, header: BatchHeader, runs: number) {
    this.context = context;
    this.id = id;
    this.header = header;
    this.progress = readProgress(
      runs,
      data.progress.map(([name, value]) => [name, asBuffer(value)]),
    );
    this.isReplay = data.isReplay;
    this.isCareful = data.stalls >= STALLS_BEFORE_CARE || this.progress.crash !== undefined;
  }

  get units(): number {
    return this.pending.units;
  }

  get canCommit(): boolean {
    return !this.#inFlight && !this.isDropped;
  }

  get isBacklogged(): boolean {
    return this.pending.bytes > MAX_UNCOMMITTED_BYTES;
  }

  /** Whether it could be handed back now with nothing repeated. */
  get isOnlyBackingOff(): boolean {
    const active = this.isReplay ? 1 : this.#unfinished.size;
    return this.backingOff === active && this.canCommit && this.#touched.length === 0;
  }

  isFinished(index: number): boolean {
    return this.progress.finished[index] === 1;
  }

  add(run: Run): void {
    this.#unfinished.add(run);
    this.context.countRuns(1);
  }

  /** The runs that may start. Those of a replay all belong to one connection, so they go one after another. */
  begin(): Iterable<Run> {
    return this.isReplay ? this.#unfinished.values().take(1) : this.#unfinished;
  }

  /** The run has something for the next commit. */
  touch(run: Run): void {
    if (run.isTouched) return;
    run.isTouched = true;
    if (this.#touched.push(run) === 1) this.context.changed(this);
  }

  finish(run: Run): void {
    this.progress.finished[run.index] = 1;
    this.#unfinished.delete(run);
    this.context.countRuns(-1);
    if (this.isReplay) for (const next of this.begin()) this.context.wake(next);
  }

  /** Resolves when all that is pending has been committed, or the job is dropped. */
  committed(): Promise<void> {
    this.pending.applied ??= Promise.withResolvers();
    return this.pending.applied.promise;
  }

  /** What a callback does after an `await` cannot be timed, so then the loop's own busy time stands in. */
  takeCommit(loopMsPerUnit: number): JobCommit {
    const { gateway, number: batch, protocol } = this.header;
    const { pending } = this;
    const touched = this.#touched;
    const runs = touched.map((run) => run.takeReport());
    const addressed = runs.flatMap((run) => run.effects).filter((effect) => "to" in effect);
    const busyMs = pending.hasAwaited ? Math.max(pending.busyMs, loopMsPerUnit * pending.units) : pending.busyMs;
    const isLast = this.#unfinished.size === 0;
    const commit: Commit = {
      isLast,
      progress: isLast ? [] : this.#progressOf(touched),
      gateway,
      batch,
      entry: gateway ? encodeEntry({ batch, busyMs, units: pending.units, runs }) : NO_BYTES,
      records: pending.records,
      mail: packMail(addressed, pending.receipts, gateway),
      answers: pending.answers,
      parked: pending.parked,
    };
    for (const run of touched) run.isTouched = false;
    this.#touched = [];
    this.#inFlight = pending;
    this.pending = new Pending();
    return { job: this.id, protocol, commit, tally: pending.tally };
  }

  onCommitted(): void {
    this.#inFlight?.applied?.resolve();
    this.#inFlight = undefined;
    if (this.#touched.length > 0) this.context.changed(this);
  }

  drop(): void {
    this.isDropped = true;
    this.context.countRuns(-this.#unfinished.size);
    for (const run of this.#unfinished) run.interrupt();
    for (const pending of [this.#inFlight, this.pending]) pending?.applied?.resolve();
  }

  #progressOf(touched: Run[]): ProgressField[] {
    const unfinished = touched.filter((run) => !run.isFinished);
    const fields = unfinished.map((run): ProgressField => checkpointField(run.index, run.checkpoint()));
    return unfinished.length === touched.length ? fields : [...fields, finishedField(this.progress.finished)];
  }
}
