import type { Log } from "@halfsync/host";
import type { Clock } from "@halfsync/host/clock";
import type { Ledger } from "../shares/ledger.ts";
import type { JobCommit } from "../thread-messages.ts";
import type { CallbackMonitor } from "./callback-monitor.ts";
import type { Work } from "./commit-builder.ts";
import type { Stepper, StepperJob } from "./stepper.ts";

/** Quiet connections' job goes before others until it has had the thread for this long. */
const URGENT_MS = 10;

/** What a job needs of the executor. */
export interface JobOwner {
  readonly clock: Clock;
  readonly log: Log;
  readonly monitor: CallbackMonitor;
  readonly ledger: Ledger;
  onReady(stepper: Stepper): void;
  /** The job has something to commit at the end of this turn. */
  onChanged(job: OpenJob): void;
  onFault(error: Error): void;
  countRuns(queue: string, change: number): void;
}

/** What every kind of job says of itself. */
export interface JobFacts {
  queue: string;
  /** Empty for completions. */
  protocol: string;
  isBacklog: boolean;
}

/** A job on the callback thread: the account of its work, and its commits, of which one at a time is on its way. */
export abstract class OpenJob implements StepperJob {
  readonly id: number;
  readonly clock: Clock;
  readonly log: Log;
  readonly monitor: CallbackMonitor;
  isDropped = false;
  protected readonly owner: JobOwner;
  protected uncommittedBytes = 0;
  /** How long it has had the thread. */
  protected totalMs = 0;
  readonly #facts: JobFacts;
  #runs = 0;
  /** Since the last commit. */
  #retries = 0;
  #units = 0;
  #busyMs = 0;
  #hasAwaited = false;
  #isCommitting = false;
  #onCommit: PromiseWithResolvers<void> | undefined;

  constructor(owner: JobOwner, id: number, facts: JobFacts) {
    this.id = id;
    this.clock = owner.clock;
    this.log = owner.log;
    this.monitor = owner.monitor;
    this.owner = owner;
    this.#facts = facts;
  }

  abstract get isBacklogged(): boolean;
  /** The runs that may start. */
  abstract startable(): Iterable<Stepper>;
  abstract onChanged(stepper: Stepper): void;
  abstract onFinished(stepper: Stepper): void;
  /** The runs that have begun and are not finished. */
  protected abstract get steppers(): Iterable<Stepper>;
  protected abstract get hasUncommitted(): boolean;
  protected abstract buildCommit(work: Work): Pick<JobCommit, "commit" | "counts" | "deferred">;

  /** Callbacks that have succeeded since the last commit. */
  get units(): number {
    return this.#units;
  }

  get canCommit(): boolean {
    return !this.#isCommitting && !this.isDropped;
  }

  get isUrgent(): boolean {
    return !this.#facts.isBacklog && this.totalMs < URGENT_MS;
  }

  onReady(stepper: Stepper): void {
    this.owner.onReady(stepper);
  }

  onBackOff(change: 1 | -1, _mayLeave: boolean): void {
    this.monitor.probe.countBackOff(change);
  }

  onFault(error: Error): void {
    this.owner.onFault(error);
  }

  countRetry(): void {
    this.#retries++;
  }

  countUncommitted(bytes: number): void {
    this.uncommittedBytes += bytes;
    this.owner.ledger.uncommittedBytes += bytes;
  }

  countWork(units: number, busyMs: number, hasAwaited: boolean): void {
    this.#units += units;
    this.#busyMs += busyMs;
    this.totalMs += busyMs;
    this.#hasAwaited ||= hasAwaited;
  }

  committed(): Promise<void> {
    this.#onCommit ??= Promise.withResolvers();
    return this.#onCommit.promise;
  }

  /** What a callback does after an `await` cannot be timed, so then the loop's own busy time stands in. */
  takeCommit(loopMsPerUnit: number): JobCommit {
    const units = this.#units;
    const busyMs = Math.max(this.#busyMs, this.#hasAwaited ? loopMsPerUnit * units : 0);
    const { commit, counts, deferred } = this.buildCommit({ busyMs, units });
    counts.retries = this.#retries;
    this.totalMs += busyMs - this.#busyMs;
    this.#retries = this.#units = this.#busyMs = 0;
    this.#hasAwaited = false;
    this.#isCommitting = true;
    if (commit.deferral) this.drop();
    return { job: this.id, protocol: this.#facts.protocol, commit, counts, deferred };
  }

  onCommitted(): void {
    this.#isCommitting = false;
    this.#wakeWaiters();
    if (this.hasUncommitted) this.owner.onChanged(this);
  }

  drop(): void {
    this.isDropped = true;
    this.countUncommitted(-this.uncommittedBytes);
    this.countRuns(-this.#runs);
    for (const stepper of this.steppers) stepper.onDropped();
    this.#wakeWaiters();
  }

  protected countRuns(change: number): void {
    this.#runs += change;
    this.owner.countRuns(this.#facts.queue, change);
  }

  #wakeWaiters(): void {
    this.#onCommit?.resolve();
    this.#onCommit = undefined;
  }
}
