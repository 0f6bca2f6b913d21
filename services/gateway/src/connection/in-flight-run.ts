import { FIRST_WINDOW } from "@halfsync/wire";

/** A run should bring back about this much at most. */
const REPLY_BYTES = 2 ** 20;

/** A connection has at most one run in flight. That rule alone keeps its events in order. */
export class InFlightRun {
  /** When the last run finished, and whether the one before was followed at once by another. `BatchTiming` keeps both. */
  finishedAt: number | undefined;
  isPrompt = false;
  #batch = 0;
  #end = 0;
  #isWaiting = false;
  #isCut = false;
  #window = FIRST_WINDOW;
  #events = 0;
  #replyBytes = 0;
  #recipients = 0;

  /** The number of the batch that has the run, or 0. */
  get batch(): number {
    return this.#batch;
  }

  /** The number of the first event behind the run. */
  get end(): number {
    return this.#end;
  }

  /** The most events that the next run may hold. It opens as TCP's window does, and closes when replies are large. */
  get window(): number {
    return this.#window;
  }

  get isIdle(): boolean {
    return this.#batch === 0 && !this.#isWaiting;
  }

  /** The size of the replies to the last run. */
  get replyBytes(): number {
    return this.#replyBytes;
  }

  /** The most recipients that one of the run's messages had on this gateway. */
  get recipients(): number {
    return this.#recipients;
  }

  /** The connection is in line for a batch. */
  wait(): void {
    this.#isWaiting = true;
  }

  /** The connection has left the line without a run. */
  cancel(): void {
    this.#isWaiting = false;
  }

  start(batch: number, first: number, events: number): void {
    this.#isWaiting = false;
    this.#batch = batch;
    this.#end = first + events;
    this.#isCut = false;
    this.#events = events;
    this.#replyBytes = this.#recipients = 0;
  }

  /** A switch of mode or to TLS has voided the run's events from this number on, though the run may not be finished. */
  cutAt(end: number): void {
    this.#isCut = end < this.#end;
    this.#end = Math.min(this.#end, end);
  }

  countReply(bytes: number, recipients = 1): void {
    this.#recipients = Math.max(this.#recipients, recipients);
    this.#replyBytes += bytes;
  }

  /**
   * The next run may be at most `factor` times this one. A run that was cut short by a switch of mode was mostly sent in
   * vain, so the window starts again.
   */
  finish(reached: number, factor = Infinity): void {
    const affordable = Math.ceil(this.#events * Math.min(factor, REPLY_BYTES / Math.max(this.#replyBytes, 1)));
    const opened = Math.max(this.#window, 4 * this.#events);
    this.#window = reached < this.#end || this.#isCut ? FIRST_WINDOW : Math.min(opened, affordable);
    this.#batch = 0;
  }
}
