import type { Attempts, Frame } from "@halfsync/app";
import { HalfsyncError, toError } from "@halfsync/errors";
import type { Log } from "@halfsync/host";
import { type Clock, LONGEST_TIMER_MS } from "@halfsync/host/clock";
import type { Checkpoint } from "@halfsync/wire";
import type { LoggedOwner } from "../monitoring/owner-fields.ts";
import { codeOf, logFailure, TooLargeError } from "./failure.ts";

const FIRST_DELAY_MS = 100;
const LONGEST_DELAY_MS = 5000;
/** Room comes back at any moment, and a connection that has ended frees more of it as soon as its event is through. */
const LONGEST_FULL_DELAY_MS = { open: 2000, ended: 100 };
/** The pauses between looks for room. A look that runs a callback again always has the slow one. */
const LOOK_MS = { first: 5, longest: 1000, slow: 2000 };
const GIVE_UP_MS = 15 * 60_000;
const HEALTHY_MS = 60_000;

/** A wait for a worker counts toward giving up, but only this far beyond the delay that was asked for. */
const MOST_LATE_MS = 60_000;

/** Milliseconds until the next attempt, or `false` to give up. A mistake in the app is retried too: a rollback mends it. */
export function retryDelay(
  policy: Attempts,
  error: Error,
  frame: Frame,
  failingMs: number,
  hasEnded = false,
): number | false {
  if (codeOf(error) === "HS_BAD_FRAME") return false;
  if (policy.retry) {
    const delay: unknown = policy.retry(error, frame);
    if (delay === false || (typeof delay === "number" && delay >= 0)) return delay;
    throw new HalfsyncError("HS_BAD_ARGUMENT", `retry must return milliseconds or false, not ${String(delay)}.`);
  }
  if (failingMs >= GIVE_UP_MS) return false;
  const waitsForRoom = codeOf(error) === "HS_FULL" && !(error instanceof TooLargeError);
  const longestMs = waitsForRoom ? LONGEST_FULL_DELAY_MS[hasEnded ? "ended" : "open"] : LONGEST_DELAY_MS;
  return Math.min(FIRST_DELAY_MS * 2 ** (frame.attempt - 1), longestMs);
}

/** Whoever has just had room looks again soonest. Chance keeps those who began together from looking together. */
export function nextLookMs(lastMs: number): number {
  return Math.ceil(Math.min(Math.max(LOOK_MS.first, 2 * lastMs), LOOK_MS.longest) * (0.5 + Math.random() / 2));
}

interface RetriedEvents extends LoggedOwner {
  readonly policy: Attempts;
  readonly hasEnded?: boolean;
}

/** The failures of one event: whether to try it again, and when. Its times go from worker to worker as durations. */
export class Retries {
  readonly #owner: RetriedEvents;
  readonly #clock: Clock;
  readonly #log: Log;
  #failingSince: number | undefined;
  #dueAt = -Infinity;
  #lastWaitMs = 0;

  constructor(owner: RetriedEvents, clock: Clock, log: Log) {
    this.#owner = owner;
    this.#clock = clock;
    this.#log = log;
  }

  get failingMs(): number {
    return this.#failingSince === undefined ? 0 : Math.max(1, this.#clock.monotonic() - this.#failingSince);
  }

  /** How long it is until the next attempt. */
  get waitMs(): number {
    return Math.max(0, this.#dueAt - this.#clock.monotonic());
  }

  /** Goes on from a checkpoint that was written `delayedMs` ago. */
  resume({ failingMs, waitMs }: Checkpoint, delayedMs: number): this {
    const now = this.#clock.monotonic();
    if (failingMs > 0) this.#failingSince = now - failingMs - Math.min(delayedMs, waitMs + MOST_LATE_MS);
    this.#dueAt = now + waitMs - delayedMs;
    this.#lastWaitMs = waitMs;
    return this;
  }

  /** What has no timeout, such as a task, and has run for long since its last failure has not been failing all that time. */
  onAttemptEnded(tookMs: number): void {
    if (this.#owner.policy.timeoutMs === Infinity && tookMs > HEALTHY_MS) this.#failingSince = undefined;
  }

  /** Sets the next attempt, or returns false to give up. With `isFinal` there is none, whatever the policy says. */
  afterFailure(error: Error, frame: Frame, isFinal: boolean): boolean {
    const { policy, hasEnded } = this.#owner;
    const isFirst = this.#failingSince === undefined;
    let delay: number | false = false;
    try {
      delay = retryDelay(policy, error, frame, this.failingMs, hasEnded);
    } catch (thrown) {
      logFailure(this.#log.error, this.#owner, frame, toError(thrown), "retry failed, which gives the event up");
    }
    this.#failingSince ??= this.#clock.monotonic();
    if (delay === false || isFinal) {
      // A checkpoint that outlived a crash may still say to wait, which would part `onError` from its failure.
      this.wait(0);
      return false;
    }
    // An outage fails every connection again and again, so only an event's first failure is logged.
    if (isFirst) logFailure(this.#log.warn, this.#owner, frame, error, "a callback failed, and will be tried again");
    this.wait(Math.min(delay, LONGEST_TIMER_MS));
    return true;
  }

  /** Sets the next look for room. */
  waitForRoom(isCheap: boolean): void {
    this.#lastWaitMs = isCheap ? nextLookMs(this.#lastWaitMs) : LOOK_MS.slow;
    this.wait(this.#lastWaitMs);
  }

  wait(ms: number): void {
    this.#dueAt = this.#clock.monotonic() + ms;
  }
}
