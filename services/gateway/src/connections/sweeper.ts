import type { Clock } from "@halfsync/host/clock";
import type { Backlog } from "./backlog.ts";
import type { Budget } from "./budget.ts";
import type { Connection } from "./connection.ts";
import type { Lane } from "./lane.ts";

const SWEEP_MS = 50;
/** Idleness is noticed within a tenth of the timeout, and within this. */
const LONGEST_IDLE_CHECK_MS = 5000;

interface Swept {
  clock: Clock;
  budget: Budget;
  backlog: Backlog;
  lanes: ReadonlyMap<string, Lane>;
  connections: ReadonlyMap<number, Connection>;
}

/** The gateway's one timer. A timer for each connection would cost more memory than all the rest of it. */
export class Sweeper {
  readonly #gateway: Swept;
  readonly #idleCheckMs: number;
  #idleCheckedAt = 0;
  #cancel: () => void;

  constructor(gateway: Swept) {
    this.#gateway = gateway;
    const tenths = gateway.lanes.values().map((lane) => lane.idleTimeoutMs / 10);
    this.#idleCheckMs = Math.min(LONGEST_IDLE_CHECK_MS, ...tenths);
    this.#cancel = gateway.clock.after(SWEEP_MS, () => this.#sweep());
  }

  stop(): void {
    this.#cancel();
  }

  #sweep(): void {
    const { clock, budget, backlog, connections } = this.#gateway;
    this.#cancel = clock.after(SWEEP_MS, () => this.#sweep());
    budget.sweep();
    backlog.sweep();
    const now = clock.now();
    if (Math.abs(now - this.#idleCheckedAt) < this.#idleCheckMs) return;
    this.#idleCheckedAt = now;
    for (const connection of connections.values()) {
      const { lane, inbox } = connection;
      if (now - connection.activeAt < lane.idleTimeoutMs || connection.reason !== undefined) continue;
      // One that waits for us is never idle.
      if (inbox.count > 0 || connection.isPaused) continue;
      if (lane.protocol.onIdle) connection.raise("idle");
      else connection.stop("idle");
    }
  }
}
