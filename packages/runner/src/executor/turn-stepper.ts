import { NO_BYTES, type Retry } from "@halfsync/wire";
import type { Step, TurnTools } from "../actors/turn.ts";
import type { CrashBlame } from "../recovery/crash-blame.ts";
import { Stepper, type StepperJob } from "./stepper.ts";

/** An actor's record keeps this many characters of each error that it waits to retry. */
const LONGEST_ERROR = 200;

/** What the steppers of one job's turns have in common. */
export interface TurnRules {
  tools: Pick<TurnTools, "now" | "worker">;
  /** Given when the job may have killed a worker. */
  blameFor: ((run: number, crashes: number) => CrashBlame) | undefined;
  isOver(stepper: TurnStepper): boolean;
}

/** A run in an actor's turn. It stops, unfinished, in place of backing off, and between events once the turn is over. */
export class TurnStepper extends Stepper {
  /** How long its attempts have taken, awaits included. */
  spentMs = 0;
  /** What it has stopped to wait for. */
  retry: Retry | undefined;
  readonly #rules: TurnRules;

  constructor(job: StepperJob, { handler, retry }: Step, rules: TurnRules) {
    const index = indexOf(handler.id);
    super(job, handler, {
      index,
      first: handler.reached,
      checkpoint: retry && { ...retry, reached: handler.reached, session: NO_BYTES, resplit: [] },
      // The broker has said that it is due, whatever this process makes of the broker's clock.
      delayedMs: retry ? Math.max(rules.tools.now() - retry.at, retry.waitMs) : 0,
      blame: rules.blameFor?.(index, retry?.crashes ?? 0),
    });
    this.#rules = rules;
  }

  protected override afterAttempt(tookMs: number): void {
    this.spentMs += tookMs;
  }

  protected override betweenEvents(): void {
    if (this.#rules.isOver(this)) this.stop();
  }

  protected override backOff(reason: string): undefined {
    const { attempts, crashes, failingMs, waitMs, isGivenUp } = this.checkpoint();
    this.retry = {
      attempts,
      crashes,
      failingMs: Math.ceil(failingMs),
      waitMs: Math.ceil(waitMs),
      at: this.#rules.tools.now(),
      callback: this.handler.callbackName,
      error: reason.slice(0, LONGEST_ERROR),
      failedBy: failingMs > 0 ? this.#rules.tools.worker : undefined,
      isGivenUp: isGivenUp || undefined,
    };
    this.noteChange();
    this.stop();
  }
}

/**
 * The number by which a crash names its run. The job's next taker may load more events, which would shift a position, so
 * it is a hash (FNV-1a) of the run's id.
 */
function indexOf(id: string): number {
  let hash = 0x811c9dc5;
  for (let at = 0; at < id.length; at++) hash = Math.imul(hash ^ id.charCodeAt(at), 0x01000193);
  return hash;
}
