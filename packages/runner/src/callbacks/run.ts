import { performance } from "node:perf_hooks";
import { type Attempts, currentConnection, DEFAULTS, type Frame } from "@halfsync/app";
import type { Checkpoint, ParcelBuilder, RunReport } from "@halfsync/broker";
import { HalfsyncError, toError } from "@halfsync/errors";
import { LONGEST_TIMER_MS } from "@halfsync/host/clock";
import { Attempt } from "./attempt.ts";
import type { Runnable } from "./context.ts";
import { deathError, forLog, retryDelay, timeoutError } from "./failure.ts";
import type { OpenJob } from "./job.ts";
import { Outbox } from "./outbox.ts";
import type { Turnstile } from "./turnstile.ts";

/** An event that was running at this many deaths of a worker is taken to have caused them. */
const DEATHS_TO_PARK = 3;
/** An event suspected only once keeps other suspects waiting for this long at most. */
const FIRST_SUSPECT_TURN_MS = 20;

/** A step returns a promise if the run must wait for it. Callbacks that do not await cost none. */
type Step = Promise<void> | undefined;

/**
 * Events that are handled one after another, each attempted until it succeeds or is given up.
 * This class knows about time, retries and deaths. What the events are is the business of its subclasses.
 */
export abstract class Run implements Runnable {
  readonly job: OpenJob;
  readonly index: number;
  readonly outbox: Outbox;
  readonly isReplay: boolean;
  isFinished = false;
  isTouched = false;
  /** Attempts at the event at hand. */
  attempts = 0;
  /** The number of the event at hand. */
  protected reached: number;
  /** The error that the event was given up for, while a last callback deals with it. */
  protected failure: Error | undefined;
  readonly #first: number;
  readonly #policy: Attempts;
  readonly #timeoutMs: number;
  #deaths = 0;
  #failingSince = 0;
  #isMarked = false;
  #isBlamed = false;
  #endTurn: (() => void) | undefined;
  #interrupt: (() => void) | undefined;

  abstract readonly id: string;
  abstract readonly protocolName: string;
  abstract readonly user: string | undefined;

  /** Disposes of the event at hand, and says so, if it needs no callback. */
  protected abstract pass(): boolean;
  protected abstract frame(attempt: Attempt): Frame;
  protected abstract invoke(attempt: Attempt): unknown;
  /** Keeps what the callback did, and moves on. It may throw before keeping anything, which fails the attempt. */
  protected abstract succeed(result: unknown): void;
  /** Forgets what the callback did. Returns true if the failure is dealt with, and the run can go on at once. */
  protected abstract undo(error: Error): boolean;
  /** Parks the event and moves on, or sets `failure` to have one more callback run. */
  protected abstract giveUp(error: Error): void;
  /** The session as of the last report. */
  protected abstract get sessionBytes(): Buffer;
  abstract takeReport(): RunReport<ParcelBuilder>;

  constructor(job: OpenJob, index: number, policy: Attempts, first: number) {
    this.job = job;
    this.index = index;
    this.outbox = new Outbox(job);
    this.isReplay = job.isReplay;
    this.#policy = policy;
    this.#timeoutMs = policy.timeoutMs ?? DEFAULTS.timeoutMs;
    this.#first = first;
    const checkpoint = job.progress.checkpoints.get(index);
    this.reached = checkpoint?.reached ?? first;
    if (!checkpoint) return;
    this.attempts = checkpoint.attempts;
    this.#deaths = checkpoint.deaths;
    this.#failingSince = checkpoint.failingSince;
  }

  checkpoint(): Checkpoint {
    const { reached, attempts, sessionBytes: session } = this;
    return { reached, attempts, deaths: this.#deaths, failingSince: this.#failingSince, session };
  }

  advance(until: number): void {
    const { job } = this;
    currentConnection.run(this, () => {
      while (!this.isFinished && !job.isDropped) {
        const waiting = this.#step();
        if (waiting) return void waiting.then(() => job.context.wake(this));
        if (job.context.time >= until && !this.isFinished) return job.context.wake(this);
      }
      this.#leaveTurnstile();
    });
  }

  /** The job has been dropped: stop waiting. */
  interrupt(): void {
    this.#interrupt?.();
  }

  /** The turnstile that the event at hand must pass, if any. */
  protected get turnstile(): Turnstile | undefined {
    return this.#deaths > 0 && !this.#isMarked ? this.job.context.suspects : undefined;
  }

  /** Moves past `count` events. */
  protected moveOn(count: number, isFinished: boolean): void {
    this.reached += count;
    this.attempts = this.#deaths = this.#failingSince = 0;
    this.failure = undefined;
    this.job.touch(this);
    if (!isFinished) return;
    this.isFinished = true;
    this.job.finish(this);
  }

  #step(): Step {
    const { job, turnstile } = this;
    if (job.isBacklogged) return job.committed();
    if (this.pass()) return;
    if (job.isCareful && !this.#isMarked && this.#isCondemned()) return this.#condemn();
    if (turnstile && !this.#endTurn) return this.#enter(turnstile);
    if (job.isCareful && !this.#isMarked) return this.#mark();
    return this.#attempt();
  }

  #attempt(): Step {
    const { context, id } = this.job;
    const attempt = new Attempt();
    const startedAt = context.time;
    if (!this.#isMarked && !this.failure) this.attempts++;
    context.probe.enter(id, this.index, this.reached - this.#first, this.attempts);
    let result: unknown;
    try {
      result = this.invoke(attempt);
    } catch (thrown) {
      return this.#end(attempt, startedAt, undefined, toError(thrown));
    }
    const step = isThenable(result) ? this.#await(attempt, startedAt, result) : this.#end(attempt, startedAt, result);
    this.job.pending.busyMs += context.time - startedAt;
    return step;
  }

  #await(attempt: Attempt, startedAt: number, result: PromiseLike<unknown>): Step {
    const { context } = this.job;
    context.probe.leave();
    context.time = performance.now();
    context.witness?.onAwait(this.protocolName, this.frame(attempt), attempt);
    return new Promise((resolve) => {
      const end = (value: unknown, error?: Error) => {
        if (attempt.isSealed) return;
        cancel();
        this.job.pending.hasAwaited = true;
        resolve(this.#end(attempt, startedAt, value, error));
      };
      const cancel = context.clock.after(this.#timeoutMs, () => end(undefined, timeoutError(this.#timeoutMs)));
      this.#interrupt = () => {
        cancel();
        attempt.abandon(new HalfsyncError("HS_CALLBACK_ENDED", "This event has gone to another worker."));
        resolve();
      };
      Promise.resolve(result).then(end, (thrown) => end(undefined, toError(thrown)));
    });
  }

  #end(attempt: Attempt, startedAt: number, result: unknown, error?: Error): Step {
    const { context } = this.job;
    attempt.isSealed = true;
    context.probe.leave();
    context.time = performance.now();
    const tookMs = context.time - startedAt;
    context.callbackTime.observe(tookMs);
    this.#interrupt = undefined;
    this.#leaveTurnstile();
    if (this.#isMarked) this.#deaths--;
    this.#isMarked = false;

    error ??= tookMs > this.#timeoutMs ? timeoutError(this.#timeoutMs) : undefined;
    try {
      if (!error) return void this.succeed(result);
    } catch (thrown) {
      error = toError(thrown);
    }
    attempt.abandon(error);
    return this.#fail(attempt, error);
  }

  #fail(attempt: Attempt, error: Error): Step {
    const { context } = this.job;
    context.witness?.onFailure(this.protocolName, this.frame(attempt), error);
    this.outbox.discard();
    if (this.undo(error)) return;
    const frame = this.frame(attempt);
    const isFirst = this.#failingSince === 0;
    this.#failingSince ||= context.clock.now();
    let delay: number | false = false;
    try {
      delay = retryDelay(this.#policy, error, frame, context.clock.now() - this.#failingSince);
    } catch (thrown) {
      this.complain("error", frame, toError(thrown), "retry failed, which gives the event up");
    }
    if (delay === false || this.#deaths >= DEATHS_TO_PARK) return void this.#abandon(frame, error);
    // An outage fails every connection again and again, so only an event's first failure is logged.
    if (isFirst) this.complain("warn", frame, error, "a callback failed, and will be tried again");
    return this.#backOff(delay);
  }

  #backOff(delayMs: number): Step {
    const { job } = this;
    job.pending.tally.retries++;
    job.backingOff++;
    job.context.probe.countBackOff(1);
    job.touch(this);
    return new Promise((resolve) => {
      const cancel = job.context.clock.after(Math.min(delayMs, LONGEST_TIMER_MS), () => this.interrupt());
      this.#interrupt = () => {
        cancel();
        job.backingOff--;
        job.context.probe.countBackOff(-1);
        this.#interrupt = undefined;
        resolve();
      };
    });
  }

  #abandon(frame: Frame, error: Error): void {
    this.complain("error", frame, error, "gave up on an event");
    this.giveUp(error);
  }

  protected complain(level: "warn" | "error", { id, attempt }: Frame, error: Error, message: string): void {
    this.job.context.log(level, { protocol: this.protocolName, id, attempt, ...forLog(error) }, message);
  }

  async #enter(turnstile: Turnstile): Promise<void> {
    const { context } = this.job;
    this.#endTurn = await turnstile.enter();
    if (turnstile === context.suspects && this.#deaths === 1) setTimeout(this.#endTurn, FIRST_SUSPECT_TURN_MS);
  }

  #leaveTurnstile(): void {
    this.#endTurn?.();
    this.#endTurn = undefined;
  }

  /** Counts the attempt as a death in advance. Its end takes that back. */
  #mark(): Step {
    if (!this.failure) this.attempts++;
    this.#deaths++;
    this.#isMarked = true;
    this.job.touch(this);
    return this.job.committed();
  }

  /** Whether the event at hand is the one that was seen to kill its thread. A bulk callback's frames are not told apart. */
  protected get isCulprit(): boolean {
    const culprit = this.job.progress.crash?.culprit;
    const isSame = culprit?.run === this.index && culprit.offset === this.reached - this.#first;
    return isSame && !this.#isBlamed && this.attempts <= culprit.attempt;
  }

  #isCondemned(): boolean {
    return this.isCulprit || this.#deaths >= DEATHS_TO_PARK + (this.failure ? 1 : 0);
  }

  /** Fails the attempt that never ended, as if it had thrown. */
  #condemn(): Step {
    const culprit = this.isCulprit ? this.job.progress.crash?.culprit : undefined;
    if (culprit) {
      this.#isBlamed = true;
      this.attempts = culprit.attempt;
      this.#deaths ||= 1;
    }
    return this.#fail(new Attempt(), deathError(culprit?.cause ?? "crash", this.#timeoutMs));
  }
}

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === "function";
}
