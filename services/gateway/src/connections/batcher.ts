import { BatchWriter, type GatewayPort, type OutgoingBatch } from "@halfsync/broker";
import type { Connection } from "./connection.ts";
import type { Lane } from "./lane.ts";

const BATCH_BYTES = 2 ** 18;
const BATCH_RUNS = 1024;
const CALL_BYTES = 2 ** 20;
const CALL_BATCHES = 64;
/** The longest that a small batch is held back for others to join it. */
const HOLD_MS = 2;

/** A batch that is not yet seen finished. */
export interface SentBatch {
  lane: Lane;
  connections: Connection[];
  unfinished: number;
}

/**
 * Packs every ready connection into batches. An idle gateway sends at once. Under load, as in Nagle's algorithm, a small
 * batch waits for the answer to the one before: a job costs as much as a hundred frames, and busy workers that answer
 * small batches would otherwise be sent small batches for ever.
 */
export class Batcher {
  readonly inFlight = new Map<number, SentBatch>();
  readonly #port: GatewayPort;
  readonly #lanes: Lane[];
  readonly #onSent: () => void;
  #lastNumber = 0;
  #isSending = false;
  /** The last batch sent, until there is news of it or `HOLD_MS` has passed. */
  #awaited: SentBatch | undefined;
  readonly #holdTimer = setTimeout(() => this.#release(), HOLD_MS).unref();

  constructor(port: GatewayPort, lanes: Lane[], onSent: () => void) {
    this.#port = port;
    this.#lanes = lanes;
    this.#onSent = onSent;
  }

  /** A commit has come for this batch. */
  heardOf(batch: SentBatch): void {
    if (batch === this.#awaited) this.#release();
  }

  flush(): void {
    if (this.#isSending || this.#isWorthHolding()) return;
    const batches: OutgoingBatch[] = [];
    let lanes = this.#lanes;
    let bytes = 0;
    // A batch of each protocol in turn, so that a flood of one does not hold back another.
    while (bytes < CALL_BYTES && batches.length < CALL_BATCHES) {
      lanes = lanes.filter((lane) => lane.ready.length > 0);
      if (lanes.length === 0) break;
      for (const lane of lanes) {
        const batch = this.#pack(lane);
        batches.push(batch);
        bytes += batch.blob.length;
      }
    }
    if (batches.length === 0) return;
    this.#isSending = true;
    this.#awaited = lanes.some((lane) => lane.ready.length > 0) ? undefined : this.inFlight.get(this.#lastNumber);
    this.#holdTimer.refresh();
    void this.#port.enqueue(batches).then(() => {
      this.#isSending = false;
      this.#onSent();
    });
  }

  #isWorthHolding(): boolean {
    const isSmall = ({ ready, pace }: Lane) => ready.length < Math.min(pace.unitsPerBatch, BATCH_RUNS);
    return this.#awaited !== undefined && this.#lanes.every(isSmall);
  }

  #release(): void {
    if (!this.#awaited) return;
    this.#awaited = undefined;
    this.#onSent();
  }

  #pack(lane: Lane): OutgoingBatch {
    const number = ++this.#lastNumber;
    const writer = new BatchWriter({ gateway: this.#port.id, number, protocol: lane.name });
    const { unitsPerBatch } = lane.pace;
    let units = 0;
    let runs = 0;
    for (const connection of lane.ready) {
      const { inbox, flight } = connection;
      // `onFrames` is one callback however many frames it gets.
      const isBulk = connection.mode.onFrames !== undefined;
      const events = runLength(connection, isBulk ? Infinity : Math.min(flight.window, unitsPerBatch));
      units += isBulk ? 1 : events;
      if (runs > 0 && units > unitsPerBatch) break;
      writer.run(connection.number, inbox.first, connection.session, inbox.segments, events);
      flight.isQueued = false;
      flight.depart(number, inbox.first, events);
      if (++runs === BATCH_RUNS || writer.size >= BATCH_BYTES) break;
    }
    this.inFlight.set(number, { lane, connections: lane.ready.splice(0, runs), unfinished: runs });
    lane.stats.batches++;
    return { number, protocol: lane.name, blob: writer.finish() };
  }
}

/** How many of a connection's events go in its next run. A timer waits for a run of its own, as it may yet be cleared. */
function runLength({ inbox }: Connection, most: number): number {
  let events = 0;
  let bytes = 0;
  for (const segment of inbox.segments) {
    if (events > 0 && (events >= most || bytes >= BATCH_BYTES || segment.kind === "timer")) break;
    events += segment.bounds.length / 2;
    bytes += segment.bytes.length;
  }
  return Math.min(events, most);
}
