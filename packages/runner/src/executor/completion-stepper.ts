import type { Mutex } from "@halfsync/host/mutex";
import type { EventHandler } from "../attempts/event-handler.ts";
import { type Pause, Stepper, type StepperJob, type StepperOptions } from "./stepper.ts";

/** A completion's run. Each attempt holds the thread's mutex, so no two overlap, and one that backs off holds up no other. */
export class CompletionStepper extends Stepper {
  readonly #mutex: Mutex;
  #unlock: (() => void) | undefined;

  constructor(job: StepperJob, handler: EventHandler, options: StepperOptions, mutex: Mutex) {
    super(job, handler, options);
    this.#mutex = mutex;
  }

  override advance(until: number): void {
    super.advance(until);
    if (this.job.isDropped) this.#release();
  }

  protected override attempt(): Pause {
    return this.#unlock ? super.attempt() : this.#lock();
  }

  protected override afterAttempt(): void {
    this.#release();
  }

  async #lock(): Promise<void> {
    this.#unlock = await this.#mutex.lock();
  }

  #release(): void {
    this.#unlock?.();
    this.#unlock = undefined;
  }
}
