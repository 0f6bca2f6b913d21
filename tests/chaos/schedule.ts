import { until } from "../harness/until.ts";

/** Lets faults overlap, except while an overload is being checked by itself. */
export class Schedule {
  #faultsInProgress = 0;
  #isHeld = false;

  async apply(fault) {
    await until("the schedule to go on", () => !this.#isHeld, Infinity);
    this.#faultsInProgress++;
    await fault();
    this.#faultsInProgress--;
  }

  /** Called from within a fault: waits for the others to end, and begins none until `action` has. */
  async withoutOtherFaults(action) {
    this.#isHeld = true;
    await until("the other faults to end", () => this.#faultsInProgress === 1, Infinity);
    const result = await action();
    this.#isHeld = false;
    return result;
  }
}
