import type { GatewayPort } from "@halfsync/broker";
import { CallQueue } from "@halfsync/host/one-at-a-time";
import type { Delivered } from "@halfsync/wire";

const REPORTS_PER_CALL = 1000;

/** Hands in this gateway's reports on keyed messages. */
export class Receipts {
  readonly #reports: CallQueue<[receipt: string, report: string]>;
  /** Those that it has yet to report on, as when a socket has not taken the message. */
  readonly #pending = new Set<string>();

  constructor(port: GatewayPort) {
    this.#reports = new CallQueue((reports) => port.report(reports), REPORTS_PER_CALL);
  }

  report(receipt: string, report: object): void {
    this.#pending.delete(receipt);
    this.#reports.add([receipt, JSON.stringify(report)]);
  }

  /** The report may come later. */
  expect(receipt: string): void {
    this.#pending.add(receipt);
  }

  /**
   * The broker waits for reports on these. If one was made and lost, an empty one takes its place, as for a gateway that has
   * died. If it is only on its way, it comes first, and the broker ignores the second.
   */
  settleForgotten(receipts: string[]): void {
    for (const receipt of receipts) if (!this.#pending.has(receipt)) this.#reports.add([receipt, ""]);
  }

  /** Resolves once the broker has every report so far. */
  flushed(): Promise<void> {
    return this.#reports.flushed();
  }
}

/** Gathers what became of one message at each of this gateway's recipients, and hands that on once all is known. */
export class PendingReport {
  readonly #onComplete: (outcome: Delivered) => void;
  readonly #outcome: Delivered = { written: [], failed: [] };
  #left: number;

  constructor(recipients: number, onComplete: (outcome: Delivered) => void) {
    this.#onComplete = onComplete;
    this.#left = recipients;
    if (recipients === 0) onComplete(this.#outcome);
  }

  onWritten(connection: string, isWritten: boolean): void {
    this.#outcome[isWritten ? "written" : "failed"].push(connection);
    if (--this.#left === 0) this.#onComplete(this.#outcome);
  }
}
