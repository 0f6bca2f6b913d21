import type { EventHandler } from "../attempts/event-handler.ts";
import { CommitBuilder, type JobShape } from "./commit-builder.ts";
import type { Work } from "./commit-parts.ts";
import { type JobOwner, OpenJob } from "./open-job.ts";
import { Stepper, type StepperOptions } from "./stepper.ts";

export interface JobContents extends JobShape {
  queue: string;
  runs: [EventHandler, StepperOptions][];
}

/** A job of connections' runs, or of completions. Each commits as it goes, and those that back off leave together. */
export class BatchJob extends OpenJob {
  readonly #isSerial: boolean;
  readonly #commits: CommitBuilder;
  readonly #unfinished = new Set<Stepper>();
  /** The runs that wait for a retry, and could do so on another worker. */
  #deferrable = 0;

  constructor(owner: JobOwner, id: number, contents: JobContents) {
    super(owner, id, { queue: contents.queue, protocol: contents.header.protocol, isBacklog: contents.isBacklog });
    this.#isSerial = contents.isSerial;
    this.#commits = new CommitBuilder(contents, owner.ledger);
    for (const [handler, options] of contents.runs) this.#unfinished.add(new Stepper(this, handler, options));
    this.countRuns(contents.runs.length);
  }

  get isBacklogged(): boolean {
    return this.uncommittedBytes > this.owner.ledger.commitBytes;
  }

  startable(): Iterable<Stepper> {
    return this.#isSerial ? this.#unfinished.values().take(1) : this.#unfinished;
  }

  onChanged(stepper: Stepper): void {
    if (this.#commits.isEmpty) this.owner.onChanged(this);
    this.#commits.add(stepper);
  }

  onFinished(stepper: Stepper): void {
    this.#unfinished.delete(stepper);
    this.countRuns(-1);
    if (this.#isSerial) for (const next of this.startable()) this.onReady(next);
  }

  override onBackOff(change: 1 | -1, mayLeave: boolean): void {
    if (mayLeave) this.#deferrable += change;
    super.onBackOff(change, mayLeave);
  }

  protected get steppers(): Iterable<Stepper> {
    return this.#unfinished;
  }

  protected get hasUncommitted(): boolean {
    return !this.#commits.isEmpty;
  }

  protected buildCommit(work: Work) {
    const waiting = this.#deferrable;
    const mayDefer = waiting > 0 && waiting === (this.#isSerial ? 1 : this.#unfinished.size);
    const { commit, counts } = this.#commits.take(work, this.#unfinished, mayDefer);
    return { commit, counts, deferred: commit.deferral && [{ runs: waiting, waitMs: commit.deferral.delayMs }] };
  }
}
