import type { Deferral } from "@halfsync/broker";
import { type BatchHeader, checkpointField, finishedField, type ProgressField } from "@halfsync/wire";
import type { EventHandler } from "../attempts/event-handler.ts";
import { CommitBuilder, type Work } from "./commit-builder.ts";
import { choose } from "./commit-size.ts";
import { type JobOwner, OpenJob } from "./open-job.ts";
import type { Stepper, StepperJob, StepperOptions } from "./stepper.ts";

/** A job as it was taken. */
export interface JobContents {
  queue: string;
  header: BatchHeader;
  runs: [EventHandler, StepperOptions][];
  stepperFor(job: StepperJob, handler: EventHandler, options: StepperOptions): Stepper;
  /** One byte for each run: 1 once it is finished. */
  finished: Uint8Array;
  /** The runs belong to one connection, and so go one after another. */
  isSerial: boolean;
  isBacklog: boolean;
  /** The thread has died with this job before, so its next worker must know. */
  crash: ProgressField[];
  /** The payload of a job that holds only what is left of these runs, or undefined if that is all that it holds now. */
  repack(runs: number[]): Uint8Array | undefined;
}

/** A job of connections' runs, or of completions. Each commits as it goes, and those that back off leave together. */
export class BatchJob extends OpenJob {
  readonly #contents: JobContents;
  readonly #unfinished = new Set<Stepper>();
  /** The runs that have something to report, in the order that they came to. */
  #changed: Stepper[] = [];
  /** The runs that wait for a retry, and could do so on another worker. */
  #deferrable = 0;

  constructor(owner: JobOwner, id: number, contents: JobContents) {
    super(owner, id, { queue: contents.queue, protocol: contents.header.protocol, isBacklog: contents.isBacklog });
    this.#contents = contents;
    for (const [handler, options] of contents.runs) this.#unfinished.add(contents.stepperFor(this, handler, options));
    this.countRuns(contents.runs.length);
  }

  get isBacklogged(): boolean {
    return this.uncommittedBytes > this.owner.ledger.commitBytes;
  }

  startable(): Iterable<Stepper> {
    return this.#contents.isSerial ? this.#unfinished.values().take(1) : this.#unfinished;
  }

  onChanged(stepper: Stepper): void {
    if (this.#changed.push(stepper) === 1) this.owner.onChanged(this);
  }

  onFinished(stepper: Stepper): void {
    this.#unfinished.delete(stepper);
    this.countRuns(-1);
    if (this.#contents.isSerial) for (const next of this.startable()) this.onReady(next);
  }

  override onBackOff(change: 1 | -1, mayLeave: boolean): void {
    if (mayLeave) this.#deferrable += change;
    super.onBackOff(change, mayLeave);
  }

  protected get steppers(): Iterable<Stepper> {
    return this.#unfinished;
  }

  protected get hasUncommitted(): boolean {
    return this.#changed.length > 0;
  }

  /** Once all is reported, and all the unfinished runs wait for a retry, the job leaves with them. */
  protected buildCommit(work: Work) {
    const { header, isSerial, isBacklog } = this.#contents;
    const waiting = this.#deferrable;
    const mayDefer = waiting > 0 && waiting === (isSerial ? 1 : this.#unfinished.size);
    const [chosen, later] = choose(this.#changed, this.owner.ledger, isSerial);
    this.#changed = later;
    const builder = new CommitBuilder(this.owner.ledger, header.protocol, isBacklog);
    builder.addRuns(header, chosen);
    const isLast = later.length === 0 && (this.#unfinished.size === 0 || mayDefer);
    const commit = builder.build(work, isLast, isLast ? [] : this.#progressOf(chosen), header.number);
    if (isLast && this.#unfinished.size > 0) Object.assign(commit, this.#deferralOf([...this.#unfinished]));
    const deferred = commit.deferral && [{ runs: waiting, waitMs: commit.deferral.delayMs }];
    return { commit, counts: builder.counts, deferred };
  }

  #progressOf(chosen: Stepper[]): ProgressField[] {
    const { finished } = this.#contents;
    const fields: ProgressField[] = [];
    for (const stepper of chosen) {
      if (stepper.handler.isFinished) finished[stepper.index] = 1;
      else fields.push(checkpointField(stepper.index, stepper.checkpoint()));
    }
    return fields.length === chosen.length ? fields : [...fields, finishedField(finished)];
  }

  #deferralOf(steppers: Stepper[]): { deferral: Deferral; progress: ProgressField[] } {
    const { repack, isSerial, crash } = this.#contents;
    const payload = repack(steppers.map(({ index }) => index));
    // Only the first run of a serial job has begun.
    const started = isSerial ? steppers.slice(0, 1) : steppers;
    const checkpoints = started.map((stepper) => ({ ...stepper.checkpoint(), resplit: [] }));
    const delayMs = checkpoints.reduce((least, { waitMs }) => Math.min(least, waitMs), Infinity);
    const progress = checkpoints.map((checkpoint, index) => checkpointField(index, checkpoint));
    return { deferral: { delayMs, payload }, progress: [...progress, ...crash] };
  }
}
