/** Counts what is lost, and enough about its senders to tell one bad client from many, in constant memory. */
export class LossCounter {
  lost = 0;
  /** How often a loss was another sender's than the loss before it. */
  senders = 0;
  #lastSender: string | undefined;

  /** A loss whose sender is not known counts as that of a new one. */
  add(count: number, sender?: string): void {
    this.lost += count;
    if (sender === undefined || sender !== this.#lastSender) this.senders++;
    this.#lastSender = sender;
  }
}
