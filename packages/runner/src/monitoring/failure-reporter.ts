import { type App, currentConnection, type FailureContext, type Frame } from "@halfsync/app";
import { HalfsyncError, toError } from "@halfsync/errors";
import type { Log } from "@halfsync/host";
import { forLog } from "../recovery/failure.ts";
import { type LoggedOwner, ownerFields } from "./owner-fields.ts";

/** The end of a callback thread that no attempt can be failed for, since it is not known which one held the thread. */
export interface UnexplainedDeath {
  cause: "timeout" | "crash";
  /** What Node said, if anything. */
  error: string | undefined;
}

/** A run, at its current event. */
export interface RunAtEvent extends LoggedOwner {
  readonly callbackName: string;
  readonly user: string | undefined;
}

/** Where an attempt is, as `onFailure` is told. */
export function contextOf(run: RunAtEvent, { id, attempt }: Frame): FailureContext {
  return { callback: run.callbackName, ...ownerFields(run), ...(run.user && { user: run.user }), id, attempt };
}

/** Calls the app's `onFailure`. Nothing waits for that, and what it throws is only logged. */
export class FailureReporter {
  readonly #app: App;
  readonly #log: Log;

  constructor(app: App, log: Log) {
    this.#app = app;
    this.#log = log;
  }

  /** Calls it now. The promise says when it has ended, and never rejects. */
  async report(error: Error, context: FailureContext): Promise<void> {
    const { protocol, id } = context;
    // It holds no connection or actor, so it may wait for one.
    await currentConnection
      .exit(async () => this.#app.onFailure?.(error, context))
      .catch((thrown) => this.#log.error({ protocol, frame: id, ...forLog(toError(thrown)) }, "onFailure failed"));
  }

  /**
   * Calls it once this turn's commit has left, which the turn's own immediate sends. So an `onFailure` that blocks
   * delays none of the turn's replies, and one that ends the thread cannot keep the attempt from being counted.
   */
  reportAttempt(run: RunAtEvent, frame: Frame, error: Error): void {
    if (!this.#app.onFailure) return;
    const context = contextOf(run, frame);
    setImmediate(() => setImmediate(() => void this.report(error, context)));
  }

  reportDeath({ cause, error }: UnexplainedDeath): Promise<void> {
    const unknown = "It is not known which callback held it, so the events that it had are run again.";
    return this.report(
      cause === "timeout"
        ? new HalfsyncError("HS_TIMEOUT", `The callback thread was blocked for longer than timeoutMs. ${unknown}`)
        : new HalfsyncError("HS_CRASH", `The callback thread ${error ? `failed: ${error}` : "exited"}. ${unknown}`),
      { callback: "unknown" },
    );
  }
}
