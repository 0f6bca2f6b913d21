import { type Job, sizeOfCommit, sizeOfJob, type Usage } from "@halfsync/broker";
import type { Log } from "@halfsync/host";
import { notePassedBytes } from "@halfsync/host/v8";
import { COMPLETION_QUEUE, type ProgressField, randomId } from "@halfsync/wire";
import type { JobCommit, ToCallbacks } from "../thread-messages.ts";
import type { RunnerStats } from "./stats.ts";
import type { WaitingCommits } from "./waiting-commits.ts";

/** How long a job waits in the broker when its gateway is not taking commits. */
const HELD_BACK_MS = 500;

/** The thread hears of its limit on output again when that has moved by this part. */
const LIMIT_STEP = 1 / 32;
/** Waiting commits leave it this much, so that they alone fail no callback. */
const LEAST_OUTPUT_BYTES = 2 ** 24;

const sourceOf = ({ gateway, data }: Job) => `${gateway} ${data.queue}`;

/** The jobs that one callback thread has, and their writes to the broker. */
export class ThreadJobs {
  readonly byId = new Map<number, Job>();
  /** Those of the whole process, since they may outlast their thread. */
  readonly commits: WaitingCommits;
  /** The size of their payloads, by queue. */
  readonly bytes: Record<string, number> = {};
  lastId = 0;
  readonly #thread = randomId();
  readonly #writes = new Set<Promise<unknown>>();
  readonly #post: (message: ToCallbacks) => void;
  readonly #stats: RunnerStats;
  readonly #log: Log;
  readonly #onChange: () => void;
  #usage: Usage | undefined;
  #mostOutputBytes = Infinity;
  /** The size of the waiting commits when the thread was last told its limit. */
  #deductedBytes = 0;
  /** The job that has the thread on record as a suspect's. */
  #suspected: Job | undefined;

  constructor(
    post: (message: ToCallbacks) => void,
    commits: WaitingCommits,
    stats: RunnerStats,
    log: Log,
    onChange: () => void,
  ) {
    this.commits = commits;
    this.#post = post;
    this.#stats = stats;
    this.#log = log;
    this.#onChange = onChange;
  }

  /** The commits that wait on this thread count toward the limit, so the callbacks are given what is left. */
  limitOutput(bytes: number): void {
    this.#mostOutputBytes = bytes;
    this.#deductedBytes = this.commits.bytes;
    this.#post({ type: "limit", bytes: Math.max(bytes - this.#deductedBytes, Math.min(bytes, LEAST_OUTPUT_BYTES)) });
  }

  add(job: Job): void {
    const { data, usage } = job;
    if (this.commits.holdsBack(sourceOf(job), data.isBacklog ? "backlog" : "quiet")) {
      return this.#track(job.handBack([], HELD_BACK_MS));
    }
    const id = ++this.lastId;
    this.byId.set(id, job);
    this.bytes[data.queue] = (this.bytes[data.queue] ?? 0) + sizeOfJob(data);
    notePassedBytes(data.payload.length);
    job.onLost = (cause) => this.#onLost(id, cause);
    job.onCredit = (credit) => this.#post({ type: "credit", job: id, credit });
    this.#post({ type: "job", job: id, data, usage: usage === this.#usage ? undefined : structuredClone(usage) });
    this.#usage = usage;
  }

  /** The thread adds its own writes to the usage that it was given. With a long job and no new ones, that would only grow. */
  refreshUsage(): void {
    // A completer's job keeps the usage that it was taken with.
    const usage = this.byId.values().find(({ data }) => data.queue !== COMPLETION_QUEUE)?.usage;
    if (!usage || usage === this.#usage) return;
    this.#usage = usage;
    this.#post({ type: "usage", usage: structuredClone(usage) });
  }

  commit(commit: JobCommit): void {
    this.#track(this.#commit(commit));
  }

  handBack(id: number, progress: ProgressField[] = [], delayMs = 0): void {
    const job = this.#remove(id);
    if (!job) return;
    this.#post({ type: "drop", job: id });
    this.#track(job.handBack(progress, delayMs));
  }

  /** Records that an event of the job holds the thread, or with none that the thread has survived it. */
  async setSuspect(id: number, event: string | undefined): Promise<void> {
    const job = event === undefined ? this.#suspected : this.byId.get(id);
    this.#suspected = event === undefined ? undefined : job;
    await job?.setSuspect(this.#thread, event);
  }

  /** Resolves when every commit and hand-back so far has reached the broker. */
  written(): Promise<unknown> {
    return Promise.all(this.#writes);
  }

  async #commit({ job: id, protocol, commit, counts, deferred = [] }: JobCommit): Promise<void> {
    const job = commit.isLast ? this.#remove(id) : this.byId.get(id);
    if (!job) return;
    const [source, bytes] = [sourceOf(job), sizeOfCommit(commit)];
    this.commits.add(source, bytes);
    notePassedBytes(bytes);
    this.#reviseLimit();
    const isApplied = await job.commit(commit);
    this.commits.remove(source, bytes, commit.isLarge === true);
    this.#reviseLimit();
    if (commit.isLarge) this.#onChange();
    if (!isApplied) return;
    this.#stats.count(protocol, counts);
    for (const runs of deferred) {
      if (commit.deferral) this.#stats.deferred.add(runs, job.watchDeferral?.(), job.data.queue);
      else this.#stats.deferredOfActors.add(runs);
    }
    if (!commit.isLast) this.#post({ type: "committed", job: id });
  }

  #reviseLimit(): void {
    const most = this.#mostOutputBytes;
    if (Math.abs(this.commits.bytes - this.#deductedBytes) >= most * LIMIT_STEP) this.limitOutput(most);
  }

  #onLost(id: number, cause?: "stopped"): void {
    const job = this.#remove(id);
    if (!job) return;
    this.#post({ type: "drop", job: id });
    if (cause === "stopped") return;
    this.#stats.leasesLost++;
    this.#log.warn({ queue: job.data.queue }, "lost the lease on a job; it is run again from its last commit");
  }

  #remove(id: number): Job | undefined {
    const job = this.byId.get(id);
    this.byId.delete(id);
    if (job) (this.bytes[job.data.queue] as number) -= sizeOfJob(job.data);
    return job;
  }

  #track(write: Promise<unknown>): void {
    this.#writes.add(write);
    void write.then(() => this.#writes.delete(write));
  }
}
