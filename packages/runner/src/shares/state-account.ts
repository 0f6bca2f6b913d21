import type { Ledger } from "./ledger.ts";

/** Keeps the ledger's count of one session or actor up to date, between two of its commits. */
export class StateAccount {
  /** What is not yet reported has grown past its share. */
  hasOverdrawn = false;
  readonly #ledger: Ledger;
  readonly #protocol: string;
  readonly #mayOverdraw: boolean;
  /** The size that the broker has, or 0; and how much more the ledger has been told to expect. */
  #storedBytes: number;
  #expectedBytes = 0;

  constructor(ledger: Ledger, protocol: string, storedBytes: number, mayOverdraw: boolean) {
    this.#ledger = ledger;
    this.#protocol = protocol;
    this.#storedBytes = storedBytes;
    this.#mayOverdraw = mayOverdraw;
  }

  get isEmpty(): boolean {
    return this.#storedBytes + this.#expectedBytes === 0;
  }

  /** Throws unless the new size fits. Serializing after each callback is slow, so it is measured only if its bounds do not decide. */
  reserve(leastBytes: number, mostBytes: number, measure: () => number): void {
    const counted = this.#storedBytes + this.#expectedBytes;
    const fits = (bytes: number, mayOverdraw = false) =>
      this.#ledger.fitsState(this.#protocol, bytes - counted, bytes, mayOverdraw);
    let bytes = mostBytes;
    if (!fits(bytes)) {
      bytes = fits(leastBytes, this.#mayOverdraw) ? measure() : leastBytes;
      if (!fits(bytes, this.#mayOverdraw)) throw this.#ledger.stateError(bytes);
      this.hasOverdrawn ||= !fits(bytes);
    }
    if (bytes <= counted) return;
    this.#ledger.add("state", this.#protocol, bytes - counted);
    this.#expectedBytes += bytes - counted;
  }

  /** What was reserved will never be stored. */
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
}
