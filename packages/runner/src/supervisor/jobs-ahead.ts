import { type Job, sizeOfJob } from "@halfsync/broker";

/** A broker nearer than this is not worth taking ahead from, and nor is one whose distance is this small a part of a job. */
const NEAR_MS = 0.5;
const SLIGHT_PART = 1 / 20;
/** The jobs in hand should last for this many trips to the broker. An LF member makes two for each poll. */
const TRIPS = 3;
const MOST_JOBS = 8;
const LARGE_JOB_BYTES = 2 ** 20;
/** A job that has waited this much longer than planned goes back, so that a slow callback does not keep it from others. */
const EXTRA_WAIT_MS = 25;

/**
 * Jobs that are taken before the thread is free, so that it does not stand idle for each trip to a distant broker.
 * They are taken only while jobs are waiting, which shows that no worker is idle.
 */
export class JobsAhead {
  #waiting: { job: Job; staleAt: number }[] = [];
  #tripMs = 0;
  #jobMs = 10;

  get isActive(): boolean {
    return this.#tripMs >= Math.max(NEAR_MS, this.#jobMs * SLIGHT_PART);
  }

  get isEmpty(): boolean {
    return this.#waiting.length === 0;
  }

  /** How many more it should have. */
  get wanted(): number {
    if (!this.isActive) return 0;
    return Math.max(0, Math.min(MOST_JOBS, Math.ceil((TRIPS * this.#tripMs) / this.#jobMs)) - this.#waiting.length);
  }

  /** A poll has ended, with this job last. */
  onPolled(last: Job | undefined): void {
    this.#tripMs = last && sizeOfJob(last.data) < LARGE_JOB_BYTES ? last.nextJobMs : 0;
  }

  /** A job has kept the thread busy for this long. */
  onJobTime(ms: number): void {
    this.#jobMs += (ms - this.#jobMs) / 2;
  }

  add(job: Job): void {
    const staleAt = performance.now() + (this.#waiting.length + 1) * this.#jobMs + EXTRA_WAIT_MS;
    this.#waiting.push({ job, staleAt });
    job.onLost = () => this.#remove((each) => each === job);
  }

  /** Removes the job that should start next: quiet connections' first, and if `isQuietOnly` no other. */
  next(isQuietOnly: boolean): Job | undefined {
    const quiet = this.#waiting.findIndex(({ job }) => !job.data.isBacklog);
    return quiet < 0 && isQuietOnly ? undefined : this.#waiting.splice(Math.max(0, quiet), 1)[0]?.job;
  }

  /** Removes the jobs that have waited too long, or all. It then wants no more until the next poll. */
  removeStale(all: boolean): Job[] {
    const now = performance.now();
    const stale = this.#remove((_, staleAt) => all || staleAt <= now);
    if (stale.length > 0) this.#tripMs = 0;
    return stale;
  }

  #remove(isChosen: (job: Job, staleAt: number) => boolean): Job[] {
    const { chosen = [], kept = [] } = Object.groupBy(this.#waiting, ({ job, staleAt }) =>
      isChosen(job, staleAt) ? "chosen" : "kept",
    );
    this.#waiting = kept;
    return chosen.map(({ job }) => job);
  }
}
