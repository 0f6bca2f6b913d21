import { type Borrower, type Ledger, NO_OVERDRAFT } from "./ledger.ts";

/** Keeps the ledger's count of one session or actor up to date, between two of its commits. */
export class StateAccount {
  /** What is not yet reported has grown past its share. */
  hasOverdrawn = false;
  readonly #ledger: Ledger;
  readonly #protocol: string;
  readonly #borrower: Borrower;
  /** The size that the broker has, or 0; and how much more the ledger has been told to expect. */
  #storedBytes: number;
  #expectedBytes = 0;

  constructor(ledger: Ledger, protocol: string, storedBytes: number, borrower: Borrower) {
    this.#ledger = ledger;
    this.#protocol = protocol;
    this.#storedBytes = storedBytes;
    this.#borrower = borrower;
  }

  get isEmpty(): boolean {
    return this.#countedBytes === 0;
  }

  /**
   * Returns by how much a new size grows the count, and throws unless that fits beside the attempt's `otherGrowth`.
   * Serializing after each callback is slow, so the size is measured only if its bounds do not decide.
   */
  check(leastBytes: number, mostBytes: number, measure: () => number, otherGrowth = 0): number {
    let bytes = mostBytes;
    if (!this.#fits(bytes, otherGrowth, NO_OVERDRAFT)) {
      bytes = this.#fits(leastBytes, otherGrowth, this.#borrower) ? measure() : leastBytes;
      if (!this.#fits(bytes, otherGrowth, this.#borrower)) throw this.#ledger.stateError(bytes);
    }
    return Math.max(0, bytes - this.#countedBytes);
  }

  /** Counts the growth that `check` has allowed. */
  grow(growth: number): void {
    if (growth === 0) return;
    this.hasOverdrawn ||= !this.#fits(this.#countedBytes + growth, 0, NO_OVERDRAFT);
    this.#ledger.add("state", this.#protocol, growth);
    this.#expectedBytes += growth;
  }

  /** What it has grown by will never be stored. */
  release(): void {
    if (this.#expectedBytes > 0) this.#ledger.add("state", this.#protocol, -this.#expectedBytes);
    this.#expectedBytes = 0;
  }

  /** This size is being committed. Returns by how much the stored size grows. */
  noteStored(bytes: number): number {
    const growth = bytes - this.#storedBytes;
    if (growth !== this.#expectedBytes) this.#ledger.add("state", this.#protocol, growth - this.#expectedBytes);
    this.#storedBytes = bytes;
    this.#expectedBytes = 0;
    this.hasOverdrawn = false;
    return growth;
  }

  get #countedBytes(): number {
    return this.#storedBytes + this.#expectedBytes;
  }

  #fits(bytes: number, otherGrowth: number, borrower: Borrower): boolean {
    const growth = bytes - this.#countedBytes;
    return growth <= 0 || this.#ledger.fitsState(this.#protocol, growth + otherGrowth, bytes, borrower);
  }
}
