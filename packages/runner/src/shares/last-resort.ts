/** The lowest id must ask so often to be chosen. It is taken to have closed once another has asked so often meanwhile. */
const ASKS = { toBeChosen: 4, toReplace: 8 };

/**
 * Chooses the one ended connection that may pass the ceiling at which all of them wait, each for another's close.
 * Retries go to any worker, and each chooses the lowest id that keeps asking, so they agree with no call to the broker.
 */
export class LastResort {
  #lowest = { id: "", asks: 0 };
  /** How often each other connection has asked since the lowest last did. */
  readonly #others = new Map<string, number>();

  get isInUse(): boolean {
    return this.#lowest.asks >= ASKS.toBeChosen;
  }

  isFor(id: string): boolean {
    const asks = (this.#others.get(id) ?? 0) + 1;
    if (id < this.#lowest.id || this.#lowest.asks === 0 || asks >= ASKS.toReplace) this.#lowest = { id, asks: 0 };
    if (id !== this.#lowest.id) {
      this.#others.set(id, asks);
      return false;
    }
    this.#others.clear();
    this.#lowest.asks++;
    return this.isInUse;
  }
}
