const FIRST_WINDOW = 8;
/** A run should bring back about this much at most. */
const REPLY_BYTES = 2 ** 20;

/** A connection's one run in flight, which is all that keeps its events in order. */
export class Flight {
  /** The number of the batch that has the run, or 0. */
  batch = 0;
  /** The number of the first event behind the run. */
  end = 0;
  /** It is in line for the next batch. */
  isQueued = false;
  /** The most events that the next run may hold. It opens as TCP's does, and closes when replies turn out large. */
  window = FIRST_WINDOW;
  #events = 0;
  #replyBytes = 0;

  get isIdle(): boolean {
    return this.batch === 0 && !this.isQueued;
  }

  depart(batch: number, first: number, events: number): void {
    this.batch = batch;
    this.end = first + events;
    this.#events = events;
    this.#replyBytes = 0;
  }

  countReply(bytes: number): void {
    this.#replyBytes += bytes;
  }

  /** A run that was cut short by a switch of mode was mostly sent in vain, so the window starts again. */
  land(reached: number): void {
    const affordable = Math.ceil((this.#events * REPLY_BYTES) / Math.max(this.#replyBytes, 1));
    const opened = Math.max(this.window, 4 * this.#events);
    this.window = reached < this.end ? FIRST_WINDOW : Math.min(opened, affordable);
    this.batch = 0;
  }
}
