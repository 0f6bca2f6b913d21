import { currentConnection, DEFAULTS } from "@halfsync/app";
import { HalfsyncError, toError } from "@halfsync/errors";
import type { Log } from "@halfsync/host";
import type { Clock } from "@halfsync/host/clock";
import type { Mutex } from "@halfsync/host/mutex";
import type { Checkpoint, MessagesBuilder, RunReport } from "@halfsync/wire";
import { Attempt } from "../attempts/attempt.ts";
import type { CommitDraft, EventHandler } from "../attempts/event-handler.ts";
import { AttemptSpan, isTracing } from "../monitoring/attempt-span.ts";
import { ownerFields } from "../monitoring/owner-fields.ts";
import type { CrashBlame } from "../recovery/crash-blame.ts";
import { logFailure, timeoutError } from "../recovery/failure.ts";
import { Retries } from "../recovery/retries.ts";
import type { CallbackMonitor } from "./callback-monitor.ts";

/** How long an event that must be parked waits, before the parked store is looked at again. */
const FULL_RETRY_MS = 2000;
const HEALTHY_MS = 60_000;

/** A step returns a promise if the run must wait for it. Callbacks that do not await cost none. */
type Step = Promise<void> | undefined;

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

/** Where a run is in its job, and how it must be stepped. */
export interface StepperOptions {
  index: number;
  /** The number of the run's first event. */
  first: number;
  checkpoint?: Checkpoint | undefined;
  /** How long the job was delayed after the checkpoint was written. */
  delayedMs: number;
  /** Each attempt holds this, so that no two overlap. */
  mutex?: Mutex | undefined;
  /** Given when the job may have killed a worker. */
  blame?: CrashBlame | undefined;
  /** Given in an actor's turn. The run then stops, unfinished, in place of backing off, or between events once this says so. */
  isTurnOver?: ((stepper: Stepper) => boolean) | undefined;
}

/** Steps through a run's events in order, and attempts each until it succeeds or is given up. */
export class Stepper {
  readonly handler: EventHandler;
  readonly index: number;
  readonly job: StepperJob;
  /** The monitor's time when it last had the thread. */
  advancedAt = 0;
  /** How long its attempts have taken, awaits included. */
  spentMs = 0;
  /** Why it has stopped, in an actor's turn. */
  stoppedBy: "retry" | "turn" | undefined;
  /** Why it last backed off. */
  lastError: Error | undefined;
  readonly #isTurnOver: StepperOptions["isTurnOver"];
  readonly #first: number;
  readonly #timeoutMs: number;
  readonly #mutex: Mutex | undefined;
  readonly #blame: CrashBlame | undefined;
  /** The current event, and the attempts at it so far. */
  #event: number;
  #insertions = 0;
  #attempts: number;
  #retries: Retries | undefined;
  /** What the job has been told since the last report. */
  #hasChanged = false;
  #countedBytes = 0;
  #unlock: (() => void) | undefined;
  #interrupt: (() => void) | undefined;
  #onResume: (() => void) | undefined;
  /** That of the attempt under way, if the app has set up OpenTelemetry. */
  #span: AttemptSpan | undefined;

  constructor(job: StepperJob, handler: EventHandler, options: StepperOptions) {
    const { checkpoint, delayedMs } = options;
    this.handler = handler;
    this.index = options.index;
    this.job = job;
    this.#first = options.first;
    this.#timeoutMs = handler.policy.timeoutMs ?? DEFAULTS.timeoutMs;
    this.#mutex = options.mutex;
    this.#blame = options.blame;
    this.#isTurnOver = options.isTurnOver;
    this.#event = handler.reached;
    this.#attempts = checkpoint?.attempts ?? 0;
    this.#retries = checkpoint && new Retries(handler, job.clock, job.log).resume(checkpoint, delayedMs);
  }

  get unreportedBytes(): number {
    return this.#countedBytes;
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
    return {
      reached,
      attempts: this.#attempts,
      crashes: this.#blame?.crashes ?? 0,
      session,
      failingMs,
      waitMs,
      resplit,
    };
  }

  /** Goes on until the run is finished, must wait, or the monitor's time passes `until`. */
  advance(until: number): void {
    const { handler, job } = this;
    this.advancedAt = job.monitor.time;
    this.#onResume?.();
    this.#onResume = undefined;
    currentConnection.run(handler, () => {
      while (!handler.isFinished && !job.isDropped && !this.stoppedBy) {
        const waiting = this.#guarded(this.#step);
        if (waiting) return void waiting.then(() => job.onReady(this));
        if (job.monitor.time >= until && !handler.isFinished && !handler.freesState) return job.onReady(this);
      }
      this.#releaseLock();
    });
  }

  /** The job has been dropped: stop waiting. */
  interrupt(): void {
    this.#interrupt?.();
  }

  /** A full store makes the event wait. Any other error that gets here is halfsync's own, and ends the thread. */
  #guarded(step: (this: Stepper) => Step): Step {
    try {
      return step.call(this);
    } catch (thrown) {
      if (thrown instanceof HalfsyncError && thrown.code === "HS_FULL") return this.#waitForRoom(thrown);
      this.#show(this.#attempts || 1);
      this.job.onFault(toError(thrown));
      return new Promise(() => {});
    }
  }

  #step(): Step {
    if (this.job.isBacklogged && !this.handler.freesState) return this.job.committed();
    const crashed = this.#blame && this.#crashedAttempt(this.#blame);
    if (crashed) {
      this.#attempts = crashed.number;
      // The crash happened elsewhere, so this worker is the one to try again.
      const attempt = new Attempt(crashed.number);
      // Its own span died with its thread.
      if (isTracing()) this.#span = new AttemptSpan(this.handler, this.handler.frame(attempt), this.job, true);
      return this.#fail(attempt, crashed.error, false);
    }
    if (this.#retries && this.#retries.waitMs >= 1) return this.#backOff(this.#retries, true);
    if (this.handler.skip()) return void this.#noteProgress();
    if (this.#mutex && !this.#unlock) return this.#hold(this.#mutex.lock());
    if (!this.handler.isInOnError) this.#attempts++;
    return this.#attempt();
  }

  get #eventName(): string {
    return `${this.handler.id}.${this.#event}`;
  }

  #crashedAttempt(blame: CrashBlame) {
    const { isBulk, isInOnError } = this.handler;
    const event = {
      name: this.#eventName,
      offset: this.#event - this.#first,
      attempts: this.#attempts,
      isBulk,
      isInOnError,
    };
    const uncounted = blame.uncountedCrash(event, this.#timeoutMs);
    if (uncounted)
      this.job.monitor.onUncountedCrash(
        this.handler,
        this.handler.frame(new Attempt(uncounted.number)),
        uncounted.error,
      );
    return blame.crashedAttempt(event, this.#timeoutMs);
  }

  /** Shows the supervisor that the current event has the thread. */
  #show(attempt: number): void {
    this.job.monitor.probe.enter(this.job.id, this.index, this.#event - this.#first, attempt);
  }

  #attempt(): Step {
    const { job } = this;
    const attempt = new Attempt(this.#attempts);
    const startedAt = job.monitor.time;
    let result: unknown;
    try {
      this.#show(attempt.number);
      result = this.#blame ? this.#invokeAsSuspect(attempt) : this.#invoke(attempt);
      if (isThenable(result)) result = Promise.resolve(result);
    } catch (thrown) {
      return this.#end(attempt, startedAt, undefined, toError(thrown));
    }
    const step =
      result instanceof Promise ? this.#await(attempt, startedAt, result) : this.#end(attempt, startedAt, result);
    job.countWork(0, job.monitor.time - startedAt, false);
    return step;
  }

  #invokeAsSuspect(attempt: Attempt): unknown {
    const show = () => this.#show(attempt.number);
    return this.job.monitor.callAsSuspect(this.job.id, this.#eventName, attempt, show, () => this.#invoke(attempt));
  }

  /** It holds no closure, so that without an SDK it allocates nothing. */
  #invoke(attempt: Attempt): unknown {
    const { handler } = this;
    if (!isTracing() || !handler.isTraced) return handler.invoke(attempt);
    this.#span = new AttemptSpan(handler, handler.frame(attempt), this.job);
    return this.#span.run(handler.invoke.bind(handler, attempt));
  }

  #takeSpan(): AttemptSpan | undefined {
    const span = this.#span;
    this.#span = undefined;
    return span;
  }

  #await(attempt: Attempt, startedAt: number, result: Promise<unknown>): Step {
    const { monitor, clock } = this.job;
    monitor.leave();
    monitor.observer?.onAwait(this.handler.protocolName, this.handler.frame(attempt), attempt);
    return new Promise((resolve) => {
      const end = (value: unknown, error?: Error) => {
        if (attempt.isSealed) return;
        cancel();
        this.job.countWork(0, 0, true);
        resolve(this.#guarded(() => this.#end(attempt, startedAt, value, error)));
      };
      const timeOut = () => end(undefined, timeoutError(this.#timeoutMs));
      const cancel = this.#timeoutMs === Infinity ? () => {} : clock.after(this.#timeoutMs, timeOut);
      this.#interrupt = () => {
        cancel();
        if (this.#blame) monitor.suspects.end();
        this.#takeSpan()?.abandon();
        attempt.abandon(
          new HalfsyncError("HS_CALLBACK_ENDED", "This attempt was cancelled, or has gone to another worker."),
        );
        resolve();
      };
      result.then(end, (thrown) => end(undefined, toError(thrown)));
    });
  }

  #end(attempt: Attempt, startedAt: number, result: unknown, error?: Error): Step {
    const { monitor } = this.job;
    attempt.isSealed = true;
    const tookMs = monitor.end(startedAt);
    this.spentMs += tookMs;
    this.#interrupt = undefined;
    this.#releaseLock();
    if (this.#blame) monitor.suspects.end();

    error ??= tookMs > this.#timeoutMs ? timeoutError(this.#timeoutMs) : undefined;
    try {
      if (!error) this.handler.succeed(attempt, result);
    } catch (thrown) {
      error = toError(thrown);
    }
    // A task that has run for long since its last failure has not been failing all that time.
    if (this.#timeoutMs === Infinity && tookMs > HEALTHY_MS) this.#retries = undefined;
    if (error) return this.#fail(attempt, error, true);
    this.#takeSpan()?.end();
    this.job.countWork(1, 0, false);
    return void this.#noteProgress();
  }

  #fail(attempt: Attempt, error: Error, mayLeave: boolean): Step {
    const { handler, job } = this;
    const frame = handler.frame(attempt);
    attempt.abandon(error);
    const span = this.#takeSpan();
    // An error tracker that `onFailure` calls finds the span that failed.
    if (span) span.run(() => job.monitor.onFailure(handler, frame, error));
    else job.monitor.onFailure(handler, frame, error);
    span?.fail(error);
    if (handler.undo(attempt, error)) {
      // What comes next is another callback, even if it begins with the same event.
      this.#attempts = 0;
      return void this.#noteProgress();
    }
    this.#retries ??= new Retries(handler, job.clock, job.log);
    const isFinal = this.#blame?.isGuilty(this.#eventName) || handler.isFinal?.(error);
    if (this.#retries.afterFailure(error, frame, isFinal === true)) {
      job.countRetry();
      this.lastError = error;
      return this.#backOff(this.#retries, mayLeave);
    }
    handler.giveUp(attempt, error);
    logFailure(job.log.error, handler, frame, error, "gave up on an event");
    return void this.#noteProgress();
  }

  #waitForRoom(error: HalfsyncError): Step {
    const { handler, job } = this;
    job.log.warn({ ...ownerFields(handler), frame: this.#eventName, error: error.message }, "an event waits for room");
    this.#retries ??= new Retries(handler, job.clock, job.log);
    this.#retries.wait(FULL_RETRY_MS);
    job.countRetry();
    this.lastError = error;
    return this.#backOff(this.#retries, true);
  }

  /** Waits for the next attempt. If the run `mayLeave`, its job may be deferred meanwhile, and go to another worker. */
  #backOff(retries: Retries, mayLeave: boolean): Step {
    const { job } = this;
    this.noteChange();
    if (this.#isTurnOver) return void this.#stop("retry");
    job.onBackOff(1, mayLeave);
    return new Promise((resolve) => {
      const cancel = job.clock.after(retries.waitMs, () => this.interrupt());
      this.#interrupt = () => {
        cancel();
        retries.wait(0);
        // Until it has the thread again, it may still leave. On a busy thread its job could otherwise never be deferred.
        this.#onResume = () => job.onBackOff(-1, mayLeave);
        this.#interrupt = undefined;
        resolve();
      };
    });
  }

  /** Starts afresh if the handler has moved on to another event. */
  #noteProgress(): void {
    const { reached, insertions = 0, isFinished } = this.handler;
    if (reached === this.#event && insertions === this.#insertions && !isFinished) return;
    this.#event = reached;
    this.#insertions = insertions;
    this.#attempts = 0;
    this.#retries = undefined;
    if (this.#blame) this.#blame.crashes = 0;
    this.noteChange();
    if (this.handler.isFinished) this.job.onFinished(this);
    else if (this.#isTurnOver?.(this)) this.#stop("turn");
  }

  #stop(cause: "retry" | "turn"): void {
    this.stoppedBy = cause;
    this.job.onFinished(this);
  }

  /** The handler has something for the next commit. */
  noteChange(): void {
    if (!this.#hasChanged) this.job.onChanged(this);
    this.#hasChanged = true;
    const { unreportedBytes } = this.handler;
    this.job.countUncommitted(unreportedBytes - this.#countedBytes);
    this.#countedBytes = unreportedBytes;
  }

  async #hold(lock: Promise<() => void>): Promise<void> {
    this.#unlock = await lock;
  }

  #releaseLock(): void {
    this.#unlock?.();
    this.#unlock = undefined;
  }
}

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === "function";
}
