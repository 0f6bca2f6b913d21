/** Handing a message to one recipient costs about as much as writing this many more bytes. */
const RECIPIENT_BYTES = 64;
/** The gateway's work on broadcasts that a reply may find ahead of it: some tens of milliseconds. */
const IN_FLIGHT_BYTES = 2 ** 25;
/** Each recipient costs a write to its socket anyway, so in a large group this much for each is always worth gathering. */
const BYTES_PER_WRITE = 2 ** 12;

/**
 * Counts the gateway's work on messages that have several recipients. Such a message is small in Redis, so no window there
 * holds it back, and every other reply waits behind it. What is counted during one run's trip is what was in flight.
 */
export class FanOut {
  totalBytes = 0;

  count(recipients: number, bytes: number): void {
    if (recipients > 1) this.totalBytes += recipients * (RECIPIENT_BYTES + bytes);
  }

  /** By what factor a run that reached so many `recipients` may grow or must shrink. It left when the total was `sentAtBytes`. */
  factorFor(recipients: number, sentAtBytes: number): number {
    if (recipients <= 1) return Infinity;
    return Math.max(IN_FLIGHT_BYTES, recipients * BYTES_PER_WRITE) / Math.max(1, this.totalBytes - sentAtBytes);
  }
}
