import { within } from "@halfsync/host/clock";
import type { JobData } from "../broker.ts";

const WAIT_MS = 250;

/** A job, and when it was queued. */
export interface Queued {
  data: JobData;
  at: number;
}

/** Named first-in, first-out queues. */
export class Queues {
  readonly waiting = new Map<string, Queued[]>();
  /** Jobs that are taken and not finished, in the order taken. */
  readonly active = new Set<Queued>();
  readonly #sleepers = new Set<{ names: string[]; wake(): void }>();

  add(queue: string, payload: Uint8Array, isReplay = false): void {
    this.#list(queue).push({ data: { queue, payload, progress: [], stalls: 0, isReplay }, at: Date.now() });
    this.#wake(queue);
  }

  putBack(job: Queued): void {
    this.#list(job.data.queue).unshift(job);
    this.#wake(job.data.queue);
  }

  /** Takes from the first of the queues that has a job, after a short wait if none has. */
  async take(names: string[]): Promise<Queued | undefined> {
    const first = () => names.map((name) => this.#list(name)).find((list) => list.length > 0);
    if (!first()) {
      const { promise, resolve } = Promise.withResolvers<void>();
      const sleeper = { names, wake: resolve };
      this.#sleepers.add(sleeper);
      await within(WAIT_MS, promise);
      this.#sleepers.delete(sleeper);
    }
    return first()?.shift();
  }

  /** Cuts every wait short. */
  wakeAll(): void {
    for (const sleeper of this.#sleepers) sleeper.wake();
  }

  #list(queue: string): Queued[] {
    const list = this.waiting.get(queue) ?? [];
    this.waiting.set(queue, list);
    return list;
  }

  #wake(queue: string): void {
    for (const sleeper of this.#sleepers) if (sleeper.names.includes(queue)) sleeper.wake();
  }
}
