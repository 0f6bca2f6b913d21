import { PULSE_MS } from "@halfsync/wire/limits";
import type { Probe } from "../probe.ts";

/** Watches a callback thread from outside. It counts its own ticks, not time, so a frozen process raises no alarm. */
export class Watchdog {
  /** For how long the thread has been inside one callback. */
  stuckMs = 0;
  #timer: NodeJS.Timeout | undefined;
  #turns = 0;
  #steps = 0;
  #ticksWithoutTurn = 0;

  start(probe: Probe, onTick: () => void): void {
    this.#timer = setInterval(() => {
      const { turns, steps } = probe;
      this.#ticksWithoutTurn = turns === this.#turns ? this.#ticksWithoutTurn + 1 : 0;
      this.stuckMs = turns === this.#turns && steps === this.#steps ? this.stuckMs + PULSE_MS : 0;
      this.#turns = turns;
      this.#steps = steps;
      onTick();
    }, PULSE_MS);
  }

  get isResponsive(): boolean {
    return this.#ticksWithoutTurn < 2;
  }

  /** For how long its loop has not turned. A single tick without a turn is only two timers out of step. */
  get blockedMs(): number {
    return this.isResponsive ? 0 : this.#ticksWithoutTurn * PULSE_MS;
  }

  stop(): void {
    clearInterval(this.#timer);
  }
}
