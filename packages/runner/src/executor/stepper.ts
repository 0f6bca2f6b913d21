import { currentConnection, DEFAULTS } from "@halfsync/app";
import { HalfsyncError, toError } from "@halfsync/errors";
import type { Log } from "@halfsync/host";
import type { Clock } from "@halfsync/host/clock";
import type { Checkpoint, MessagesBuilder, RunReport } from "@halfsync/wire";
import { Attempt } from "../attempts/attempt.ts";
import type { CommitDraft, EventHandler, Wait } from "../attempts/event-handler.ts";
import { ownerFields } from "../monitoring/owner-fields.ts";
import type { CrashBlame } from "../recovery/crash-blame.ts";
import { logFailure, timeoutError } from "../recovery/failure.ts";
import { Retries } from "../recovery/retries.ts";
import type { CallbackMonitor, WatchedRun } from "./callback-monitor.ts";

/** A wait for room is logged once its pauses are this long. Shorter ones are how a burst is paced. */
const LOGGED_WAIT_MS = 500;

/** A step returns a promise if the run must wait for it. Callbacks that do not await cost none. */
export type Pause = Promise<void> | undefined;

/** A pause that a timer would end. */
interface TimedPause {
  cancelTimer(): void;
  resume(): void;
}

type State =
  /** It has the thread, or waits for that, for a commit or for a mutex. */
  | { is: "stepping" }
  /** Its callback has returned a promise, and the timer is the timeout. */
  | ({ is: "awaiting"; attempt: Attempt } & TimedPause)
  /** The timer is its retry. If it `mayLeave`, its job may be deferred meanwhile, and go to another worker. */
  | ({ is: "backingOff"; mayLeave: boolean } & TimedPause)
  /** It goes no further on this thread, though it is not finished. */
  | { is: "stopped" };

const STEPPING: State = { is: "stepping" };
const STOPPED: State = { is: "stopped" };
const NO_TIMER = () => {};

/** What a stepper needs of the job that holds its run. */
export interface StepperJob {
  readonly id: number;
  readonly clock: Clock;
  readonly log: Log;
  readonly monitor: CallbackMonitor;
  readonly isDropped: boolean;
  /** Its runs go before those of other jobs. */
  readonly isUrgent: boolean;
  /** So much waits to be committed that no further callback should start. */
  readonly isBacklogged: boolean;
  /** Resolves when the next commit has been applied, or the job is dropped. */
  committed(): Promise<void>;
  /** The run has something for the next commit. It is said once for each report. */
  onChanged(stepper: Stepper): void;
  /** The run is finished, or has stopped. */
  onFinished(stepper: Stepper): void;
  countUncommitted(bytes: number): void;
  /** The run can go on, and needs a call of `advance`. */
  onReady(stepper: Stepper): void;
  onBackOff(change: 1 | -1, mayLeave: boolean): void;
  /** halfsync's own code has failed. */
  onFault(error: Error): void;
  countRetry(): void;
  countWork(units: number, busyMs: number, hasAwaited: boolean): void;
}

/** Where a run is in its job, and what has happened to it on other threads. */
export interface StepperOptions {
  index: number;
  /** The number of the run's first event. */
  first: number;
  checkpoint?: Checkpoint | undefined;
  /** How long the job was delayed after the checkpoint was written. */
  delayedMs: number;
  /** Given when the job may have killed a worker. */
  blame?: CrashBlame | undefined;
}

/**
 * Steps through a run's events in order. For each one:
 *
 * 1. The handler skips it, has it wait for room, or needs an attempt.
 * 2. An attempt that returns in time is prepared and applied, and the next event begins.
 * 3. One that fails is undone. The run backs off and tries again, until the event is given up.
 *
 * A kind of work that is paced otherwise overrides the protected methods.
 */
export class Stepper implements WatchedRun {
  readonly handler: EventHandler;
  readonly index: number;
  readonly job: StepperJob;
  /** The monitor's time when it last had the thread. */
  advancedAt = 0;
  readonly #first: number;
  readonly #timeoutMs: number;
  readonly #blame: CrashBlame | undefined;
  #state = STEPPING;
  /** The current event, and the attempts at it so far. */
  #event: number;
  #insertions = 0;
  #attempts: number;
  #retries: Retries | undefined;
  #isGivenUp: boolean;
  /** What the job has been told since the last report. */
  #hasChanged = false;
  #countedBytes = 0;

  constructor(job: StepperJob, handler: EventHandler, { index, first, checkpoint, delayedMs, blame }: StepperOptions) {
    this.handler = handler;
    this.index = index;
    this.job = job;
    this.#first = first;
    this.#timeoutMs = handler.policy.timeoutMs ?? DEFAULTS.timeoutMs;
    this.#blame = blame;
    this.#event = handler.reached;
    this.#attempts = checkpoint?.attempts ?? 0;
    this.#isGivenUp = checkpoint?.isGivenUp === true;
    this.#retries = checkpoint && new Retries(handler, job.clock, job.log).resume(checkpoint, delayedMs);
  }

  get eventName(): string {
    return `${this.handler.id}.${this.#event}`;
  }

  get eventOffset(): number {
    return this.#event - this.#first;
  }

  get isSuspect(): boolean {
    return this.#blame !== undefined;
  }

  get unreportedBytes(): number {
    return this.#countedBytes;
  }

  /** The handler has something for the next commit. */
  noteChange(): void {
    if (!this.#hasChanged) this.job.onChanged(this);
    this.#hasChanged = true;
    const { unreportedBytes } = this.handler;
    this.job.countUncommitted(unreportedBytes - this.#countedBytes);
    this.#countedBytes = unreportedBytes;
  }

  report(draft: CommitDraft): RunReport<MessagesBuilder> {
    this.job.countUncommitted(-this.#countedBytes);
    this.#countedBytes = 0;
    this.#hasChanged = false;
    return this.handler.report(draft);
  }

  checkpoint(): Checkpoint {
    const { reached, sessionBytes: session, resplit } = this.handler;
    const { failingMs = 0, waitMs = 0 } = this.#retries ?? {};
    const crashes = this.#blame?.crashes ?? 0;
    return {
      reached,
      attempts: this.#attempts,
      crashes,
      session,
      failingMs,
      waitMs,
      resplit,
      isGivenUp: this.#isGivenUp,
    };
  }

  /** Goes on until the run is finished, must wait, or the monitor's time passes `until`. */
  advance(until: number): void {
    const { handler, job } = this;
    this.advancedAt = job.monitor.time;
    // A run whose retry is due may leave until it has the thread. On a busy thread its job could otherwise never be deferred.
    if (this.#state.is === "backingOff") {
      job.onBackOff(-1, this.#state.mayLeave);
      this.#state = STEPPING;
    }
    currentConnection.run(handler, () => {
      while (!handler.isFinished && !job.isDropped && this.#state.is !== "stopped") {
        const pause = this.#guarded(this.#step);
        if (pause) return void pause.then(() => job.onReady(this));
        if (job.monitor.time >= until && !handler.isFinished && !handler.freesState) return job.onReady(this);
      }
    });
  }

  /** Its job has been dropped, so it aborts the attempt that it awaits, and waits for no retry. */
  onDropped(): void {
    const state = this.#state;
    if (state.is === "stepping" || state.is === "stopped") return;
    state.cancelTimer();
    state.resume();
    if (state.is === "backingOff") return;
    this.#state = STOPPED;
    this.job.monitor.onAbandoned(this, state.attempt);
    state.attempt.abandon(
      new HalfsyncError("HS_CALLBACK_ENDED", "This attempt was cancelled, or has gone to another worker."),
    );
  }

  protected attempt(): Pause {
    const { job } = this;
    if (!this.handler.isInOnError) this.#attempts++;
    const attempt = new Attempt(this.#attempts);
    const startedAt = job.monitor.time;
    let result: unknown;
    try {
      result = job.monitor.invoke(this, attempt);
      if (isThenable(result)) result = Promise.resolve(result);
    } catch (thrown) {
      return this.#end(attempt, startedAt, undefined, toError(thrown));
    }
    const pause =
      result instanceof Promise ? this.#await(attempt, startedAt, result) : this.#end(attempt, startedAt, result);
    job.countWork(0, job.monitor.time - startedAt, false);
    return pause;
  }

  /** The callback has ended, and is about to be kept or undone. */
  protected afterAttempt(_tookMs: number): void {}

  protected betweenEvents(): void {}

  /** Waits until the next attempt is due. */
  protected backOff(_reason: string, retries: Retries, mayLeave: boolean): Pause {
    this.noteChange();
    this.job.onBackOff(1, mayLeave);
    return new Promise((resume) => {
      const cancelTimer = this.job.clock.after(retries.waitMs, () => {
        retries.wait(0);
        resume();
      });
      this.#state = { is: "backingOff", mayLeave, cancelTimer, resume };
    });
  }

  protected stop(): void {
    this.#state = STOPPED;
    this.job.onFinished(this);
  }

  /** An error that gets here is halfsync's own, and ends the thread. */
  #guarded(step: (this: Stepper) => Pause): Pause {
    try {
      return step.call(this);
    } catch (thrown) {
      this.job.monitor.show(this, this.#attempts || 1);
      this.job.onFault(toError(thrown));
      return new Promise(() => {});
    }
  }

  #step(): Pause {
    if (this.job.isBacklogged && !this.handler.freesState) return this.job.committed();
    const crashed = this.#blame && this.#crashedAttempt(this.#blame);
    if (crashed) {
      this.#attempts = crashed.number;
      const attempt = new Attempt(crashed.number);
      this.job.monitor.onCrashFound(this, attempt);
      // The crash happened elsewhere, so this worker is the one to try again.
      return this.#fail(attempt, crashed.error, false);
    }
    if (this.#retries && this.#retries.waitMs >= 1) return this.backOff("", this.#retries, true);
    const skip = this.handler.skip();
    if (skip === "needed") return this.attempt();
    return skip === "skipped" ? this.#noteProgress() : this.#wait(skip);
  }

  #crashedAttempt(blame: CrashBlame) {
    const { handler, eventName: name, eventOffset: offset } = this;
    const event = { name, offset, attempts: this.#attempts, isBulk: handler.isBulk, isInOnError: handler.isInOnError };
    const uncounted = blame.uncountedCrash(event, this.#timeoutMs);
    if (uncounted) this.job.monitor.onUncountedCrash(this, new Attempt(uncounted.number), uncounted.error);
    return blame.crashedAttempt(event, this.#timeoutMs);
  }

  #await(attempt: Attempt, startedAt: number, result: Promise<unknown>): Pause {
    const { monitor, clock } = this.job;
    monitor.onAwait(this, attempt);
    return new Promise<void>((resume) => {
      const end = (value: unknown, error?: Error) => {
        if (attempt.isSealed) return;
        cancelTimer();
        this.#state = STEPPING;
        this.job.countWork(0, 0, true);
        resume(this.#guarded(() => this.#end(attempt, startedAt, value, error)));
      };
      const timeOut = () => end(undefined, timeoutError(this.#timeoutMs));
      const cancelTimer = this.#timeoutMs === Infinity ? NO_TIMER : clock.after(this.#timeoutMs, timeOut);
      this.#state = { is: "awaiting", attempt, cancelTimer, resume };
      result.then(end, (thrown) => end(undefined, toError(thrown)));
    });
  }

  #end(attempt: Attempt, startedAt: number, result: unknown, thrown?: Error): Pause {
    const { handler, job } = this;
    attempt.isSealed = true;
    const tookMs = job.monitor.end(this, startedAt);
    this.#retries?.onAttemptEnded(tookMs);
    this.afterAttempt(tookMs);
    const error = thrown ?? (tookMs > this.#timeoutMs ? timeoutError(this.#timeoutMs) : undefined);
    if (error) return this.#fail(attempt, error, true);
    let plan: unknown;
    try {
      plan = handler.prepare(attempt, result);
    } catch (refusal) {
      return this.#refuse(attempt, toError(refusal));
    }
    handler.apply(plan, attempt);
    job.monitor.onSuccess(attempt);
    job.countWork(1, 0, false);
    return this.#noteProgress();
  }

  /** What the callback did cannot be kept. If it only has to wait, the attempt does not count. */
  #refuse(attempt: Attempt, error: Error): Pause {
    const wait = this.handler.waitFor?.(error);
    if (!wait) return this.#fail(attempt, error, true);
    attempt.abandon(error);
    attempt.span?.abandon();
    this.handler.undo(attempt, error);
    this.#attempts--;
    return this.#wait(wait);
  }

  #fail(attempt: Attempt, error: Error, mayLeave: boolean): Pause {
    const { handler, job } = this;
    const frame = handler.frame(attempt);
    attempt.abandon(error);
    job.monitor.onFailure(this, attempt, frame, error);
    const undone = handler.undo(attempt, error);
    if (undone === "settled") {
      // What comes next is another callback, even if it begins with the same event.
      this.#attempts = 0;
      return this.#noteProgress();
    }
    if (undone !== "failed") return this.#wait(undone);
    this.#retries ??= new Retries(handler, job.clock, job.log);
    const isFinal = this.#isGivenUp || this.#blame?.isGuilty(this.eventName) || handler.isFinal?.(error);
    if (this.#retries.afterFailure(error, frame, isFinal === true)) {
      job.countRetry();
      return this.backOff(String(error.message ?? ""), this.#retries, mayLeave);
    }
    const wait = handler.giveUp(attempt, error);
    if (wait) return this.#wait(wait);
    logFailure(job.log.error, handler, frame, error, "gave up on an event");
    return this.#noteProgress();
  }

  #wait({ reason, isCheap = false }: Wait): Pause {
    const { handler, job } = this;
    this.#retries ??= new Retries(handler, job.clock, job.log);
    this.#retries.waitForRoom(isCheap);
    if (this.#retries.waitMs >= LOGGED_WAIT_MS) {
      job.log.warn({ ...ownerFields(handler), frame: this.eventName, error: reason }, "an event waits for room");
      job.countRetry();
    }
    return this.backOff(reason, this.#retries, true);
  }

  /** Starts afresh if the handler has moved on to another event. */
  #noteProgress(): undefined {
    const { reached, insertions = 0, isFinished } = this.handler;
    if (reached === this.#event && insertions === this.#insertions && !isFinished) return;
    this.#event = reached;
    this.#insertions = insertions;
    this.#attempts = 0;
    this.#retries = undefined;
    this.#isGivenUp = false;
    if (this.#blame) this.#blame.crashes = 0;
    this.noteChange();
    if (isFinished) this.job.onFinished(this);
    else this.betweenEvents();
  }
}

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === "function";
}
