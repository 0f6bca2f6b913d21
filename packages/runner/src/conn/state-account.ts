import type { Room } from "./room.ts";

/** Keeps the room's count of one session or actor up to date, between two of its commits. */
export class StateAccount {
  /** What is not yet reported has grown past its share. */
  hasOverdrawn = false;
  readonly #room: Room;
  readonly #protocol: string;
  readonly #mayOverdraw: boolean;
  /** The size that the broker has, or 0; and how much more the room has been told to expect. */
  #storedBytes: number;
  #expectedBytes = 0;

  constructor(room: Room, protocol: string, storedBytes: number, mayOverdraw: boolean) {
    this.#room = room;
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
      this.#room.fitsState(this.#protocol, bytes - counted, bytes, mayOverdraw);
    let bytes = mostBytes;
    if (!fits(bytes)) {
      bytes = fits(leastBytes, this.#mayOverdraw) ? measure() : leastBytes;
      if (!fits(bytes, this.#mayOverdraw)) throw this.#room.stateError(bytes);
      this.hasOverdrawn ||= !fits(bytes);
    }
    if (bytes <= counted) return;
    this.#room.add("state", this.#protocol, bytes - counted);
    this.#expectedBytes += bytes - counted;
  }

  /** What was reserved will never be stored. */
  release(): void {
    if (this.#expectedBytes > 0) this.#room.add("state", this.#protocol, -this.#expectedBytes);
    this.#expectedBytes = 0;
  }

  /** This size is being committed. Returns by how much the stored size grows. */
  noteStored(bytes: number): number {
    const growth = bytes - this.#storedBytes;
    if (growth !== this.#expectedBytes) this.#room.add("state", this.#protocol, growth - this.#expectedBytes);
    this.#storedBytes = bytes;
    this.#expectedBytes = 0;
    this.hasOverdrawn = false;
    return growth;
  }
}
