import type { InFlightRun } from "../connection/in-flight-run.ts";

/** The longest that a small batch waits for an answer, or for connections that are about to send. */
const HOLD_MS = 2;
/** The longest wait for the answer to a batch that was queued behind others. The next would only wait there too. */
const BEHIND_HOLD_MS = 20;
/** A batch of this many connections has little to gain from more. */
const ENOUGH_CONNECTIONS = 32;
/** A connection that was silent for this long is reporting, and not conversing. Batches of those are this far apart. */
const SILENT_MS = 1000;
const SPACING_MS = 7;

/**
 * Decides whether a small batch should wait for others to join it, since a job costs as much as a hundred frames.
 * An idle gateway sends at once. Otherwise a batch waits, for at most the times above:
 *
 * - for the answer to the one before, as in Nagle's algorithm, or busy workers would be sent small batches for ever;
 * - for connections that were just answered and came straight back the last time, so that they travel together;
 * - if nobody in it is in a conversation, so that a fleet's occasional reports share their jobs.
 */
export class BatchTiming {
  readonly #onDue: () => void;
  readonly #holdTimer = setTimeout(() => this.#hold !== "long" && this.#endHold(), HOLD_MS).unref();
  readonly #behindTimer = setTimeout(() => this.#hold === "long" && this.#endHold(), BEHIND_HOLD_MS).unref();
  #spacingTimer: NodeJS.Timeout | undefined;
  /** The last batch sent, until there is a commit for it; and for how long the next waits for that. */
  #unanswered = 0;
  #hold: "none" | "short" | "long" = "none";
  /** How many connections are about to send again. */
  #expected = 0;
  #hasConversation = false;
  #sentAt = -Infinity;

  /** `onDue` says that `holds` may now give another answer. */
  constructor(onDue: () => void) {
    this.#onDue = onDue;
  }

  holds(waiting: number, now: number): boolean {
    if (this.#hold !== "none") return true;
    if (waiting >= ENOUGH_CONNECTIONS) return false;
    if (this.#expected > 0) return true;
    const leftMs = this.#sentAt + SPACING_MS - now;
    if (this.#hasConversation || leftMs < 1) return false;
    this.#spacingTimer ??= setTimeout(() => this.#endSpacing(), leftMs);
    return true;
  }

  /** The connection has its next run. */
  onReady(run: InFlightRun, now: number): void {
    const silentMs = now - (run.finishedAt ?? now);
    if (run.isPrompt && this.#expected > 0) this.#expected--;
    run.isPrompt = run.finishedAt !== undefined && silentMs < HOLD_MS;
    this.#hasConversation ||= silentMs < SILENT_MS;
  }

  /** The next batch waits for the answer to `awaited`, unless that is 0. */
  onSent(awaited: number, isAllSent: boolean, now: number): void {
    this.#unanswered = awaited;
    this.#hold = awaited === 0 ? "none" : "short";
    this.#expected = 0;
    this.#hasConversation = !isAllSent;
    this.#sentAt = now;
    this.#holdTimer.refresh();
    clearTimeout(this.#spacingTimer);
    this.#spacingTimer = undefined;
  }

  /** The broker says that the last batch did not find a worker free. */
  onQueuedBehind(): void {
    if (this.#unanswered === 0) return;
    this.#hold = "long";
    this.#behindTimer.refresh();
  }

  onAnswered(batch: number): void {
    if (batch === 0 || batch !== this.#unanswered) return;
    this.#unanswered = 0;
    this.#hold = "none";
    if (this.#expected > 0) this.#holdTimer.refresh();
    this.#onDue();
  }

  /** The run of a connection that may send more has finished. */
  onFinished(run: InFlightRun, now: number): void {
    run.finishedAt = now;
    if (run.isPrompt && this.#expected++ === 0 && this.#hold === "none") this.#holdTimer.refresh();
  }

  #endHold(): void {
    if (this.#hold === "none" && this.#expected === 0) return;
    this.#hold = "none";
    this.#expected = 0;
    this.#onDue();
  }

  #endSpacing(): void {
    this.#spacingTimer = undefined;
    this.#sentAt = -Infinity;
    this.#onDue();
  }
}
