/**
 * Makes a function that starts the work unless it is under way, and resolves when it has ended. The work is repeated while
 * `hasMore` says so. That is asked in the very step that ends it, so nothing can be added unnoticed in between.
 */
export function oneAtATime(work: () => Promise<unknown>, hasMore = () => false): () => Promise<void> {
  let running: Promise<void> | undefined;
  async function run(): Promise<void> {
    try {
      do await work();
      while (hasMore());
    } finally {
      running = undefined;
    }
  }
  return () => (running ??= run());
}

const endOfTurn = () => new Promise(setImmediate);

/** Hands items on in order, one call at a time. Those that gather before a call, or while one is on its way, share the next. */
export class CallQueue<T> {
  readonly #items: T[] = [];
  readonly #sendAll: () => Promise<void>;
  #sending: Promise<void> | undefined;

  /** `send` must not reject. `gather` is the wait before the first call. */
  constructor(send: (items: T[]) => Promise<unknown>, mostPerCall: number, gather: () => unknown = endOfTurn) {
    const hasMore = () => this.#items.length > 0;
    this.#sendAll = oneAtATime(async () => {
      await gather();
      while (hasMore()) await send(this.#items.splice(0, mostPerCall));
    }, hasMore);
  }

  add(item: T): void {
    this.#items.push(item);
    this.#sending = this.#sendAll();
  }

  /** Takes back the items that no call has had. */
  clear(): T[] {
    return this.#items.splice(0);
  }

  /** Resolves once every item so far has been sent. */
  async flushed(): Promise<void> {
    await this.#sending;
  }
}
