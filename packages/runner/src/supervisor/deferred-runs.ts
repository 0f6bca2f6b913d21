import { within } from "@halfsync/host/clock";
import type { Deferred } from "../thread-messages.ts";

/** A count waits no longer than this for the broker. */
const CHECK_MS = 200;
/** Even if nobody asks for the count, runs that no longer wait are forgotten this often. */
const PRUNE_MS = 5000;

interface Entry {
  queue: string;
  runs: number;
  dueAt: number;
  isWaiting: (() => Promise<boolean>) | undefined;
}

/** Counts the runs that failed in this process, and now wait in the broker for their retry. */
export class DeferredRuns {
  readonly #entries = new Set<Entry>();
  #prunedAt = performance.now();

  /** The runs count until they are due, and after that for as long as `isWaiting` says that no worker has taken them. */
  add({ runs, waitMs }: Deferred, isWaiting?: Entry["isWaiting"], queue = ""): void {
    const now = performance.now();
    if (now - this.#prunedAt >= PRUNE_MS) void this.#prune();
    this.#entries.add({ queue, runs, dueAt: now + waitMs, isWaiting });
  }

  async count(): Promise<number> {
    if (this.#entries.size > 0) await within(CHECK_MS, this.#prune());
    return this.#entries.values().reduce((sum, { runs }) => sum + runs, 0);
  }

  /** As of the last `count`. */
  get byQueue(): Record<string, number> {
    const counts: Record<string, number> = {};
    for (const { queue, runs } of this.#entries) counts[queue] = (counts[queue] ?? 0) + runs;
    return counts;
  }

  async #prune(): Promise<void> {
    this.#prunedAt = performance.now();
    const due = [...this.#entries].filter(({ dueAt }) => dueAt <= this.#prunedAt);
    await Promise.all(due.map(async (entry) => (await entry.isWaiting?.()) || this.#entries.delete(entry)));
  }
}
