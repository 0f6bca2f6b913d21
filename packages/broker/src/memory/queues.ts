import { type Clock, within } from "@halfsync/host/clock";
import { LEVEL } from "@halfsync/wire";
import { POLL_WAIT_MS } from "@halfsync/wire/limits";
import type { JobData } from "../job.ts";

/** At one take in this many, backlogs go first, so that they never starve. */
const TAKES_PER_BACKLOG = 4;

/** A job, and when it was queued. */
export interface Queued {
  data: JobData;
  at: number;
}

/** Named queues. In each, quiet connections' jobs pass backlogs and retries. */
export class Queues {
  readonly quiet = new Map<string, Queued[]>();
  readonly backlog = new Map<string, Queued[]>();
  readonly delayed = new Set<Queued>();
  /** Jobs that are taken and not finished, in the order taken. */
  readonly active = new Set<Queued>();
  readonly #sleepers = new Set<{ names: string[]; wake(): void }>();
  readonly #clock: Clock;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get all(): Queued[] {
    return [...this.active, ...this.delayed, ...[...this.quiet.values(), ...this.backlog.values()].flat()];
  }

  add(queue: string, payload: Uint8Array, isBacklog = false, notes: JobData["notes"] = {}, isReplay = false): void {
    const data = {
      queue,
      payload,
      progress: [],
      stalls: 0,
      suspects: [],
      notes,
      isReplay,
      isBacklog,
      level: LEVEL,
      clockOffsetMs: 0,
      delayedMs: 0,
    };
    this.#listFor(data).push({ data, at: Date.now() });
    this.#wake(queue);
  }

  putBack(job: Queued): void {
    this.#listFor(job.data).unshift(job);
    this.#wake(job.data.queue);
  }

  delay(job: Queued, delayedMs: number): void {
    this.delayed.add(job);
    this.#clock.after(delayedMs, () => this.makeDue(job, delayedMs));
  }

  /** Queues a job if it is still delayed. */
  makeDue(job: Queued, delayedMs = 0): void {
    if (!this.delayed.delete(job)) return;
    const data = { ...job.data, isBacklog: true, delayedMs };
    this.#listFor(data).push({ data, at: Date.now() });
    this.#wake(data.queue);
  }

  /** Removes the job with this payload, wherever it is. */
  remove(payload: Uint8Array): void {
    for (const jobs of [this.active, this.delayed])
      for (const job of jobs) if (job.data.payload === payload) jobs.delete(job);
    for (const list of [...this.quiet.values(), ...this.backlog.values()]) {
      const place = list.findLastIndex(({ data }) => data.payload === payload);
      if (place >= 0) list.splice(place, 1);
    }
  }

  /** Takes a job, after a short wait if there is none and any will do. */
  async take(names: string[], isQuietOnly: boolean): Promise<Queued | undefined> {
    const lines = isQuietOnly ? [this.quiet] : [this.quiet, this.backlog];
    if (Math.random() < 1 / TAKES_PER_BACKLOG) lines.reverse();
    const first = () => lines.flatMap((line) => names.map((name) => line.get(name))).find((list) => list?.length);
    if (!first() && !isQuietOnly) {
      const { promise, resolve } = Promise.withResolvers<void>();
      const sleeper = { names, wake: resolve };
      this.#sleepers.add(sleeper);
      await within(POLL_WAIT_MS, promise);
      this.#sleepers.delete(sleeper);
    }
    return first()?.shift();
  }

  /** Cuts every wait short. */
  wakeAll(): void {
    for (const sleeper of this.#sleepers) sleeper.wake();
  }

  #listFor({ queue, isBacklog }: JobData): Queued[] {
    const line = isBacklog ? this.backlog : this.quiet;
    const list = line.get(queue) ?? [];
    line.set(queue, list);
    return list;
  }

  #wake(queue: string): void {
    for (const sleeper of this.#sleepers) if (sleeper.names.includes(queue)) sleeper.wake();
  }
}
