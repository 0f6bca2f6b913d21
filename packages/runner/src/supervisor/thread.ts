import type { Fingerprints } from "@halfsync/app";
import type { Job } from "@halfsync/broker";
import { HalfsyncError } from "@halfsync/errors";
import type { Log } from "@halfsync/host";
import {
  actorQueue,
  COMPLETION_QUEUE,
  type CrashedAttempt,
  crashField,
  inputQueue,
  isActorQueue,
  taskQueue,
} from "@halfsync/wire";
import type { UnexplainedDeath } from "../monitoring/failure-reporter.ts";
import { MetricsRequests } from "../monitoring/metrics-requests.ts";
import { Probe } from "../probe.ts";
import type { FromCallbacks, Spawn, ThreadHandle } from "../thread-messages.ts";
import type { RunnerStats } from "./stats.ts";
import { ThreadJobs } from "./thread-jobs.ts";
import type { WaitingCommits } from "./waiting-commits.ts";
import { Watchdog } from "./watchdog.ts";

/** How long past `timeoutMs` a blocked callback gets to return by itself, before its thread is ended. */
const GRACE_MS = 500;
/** A thread that has had ready runs for this long is behind. It then takes quiet jobs alone, and this many at most. */
const BEHIND_MS = 25;
const MOST_JOBS_WHILE_BEHIND = 16;

/** Which jobs a thread would begin at once. */
export type Demand = "any" | "quiet" | "none";

/** One callback thread, seen from the main thread: it starts the thread, says when it has room, and ends it if it is stuck. */
export class CallbackThread {
  protocols: string[] = [];
  /** Those of actors and of tasks. */
  otherQueues: string[] = [];
  fingerprints: Fingerprints = {};
  /** Its runs that are not finished, by queue. */
  runs: Record<string, number> = {};
  /** Present if the app has metrics. */
  appMetrics: MetricsRequests | undefined;
  /** Present if it died, and no callback is known to have caused that. */
  unexplainedDeath: UnexplainedDeath | undefined;
  readonly jobs: ThreadJobs;
  readonly #started = Promise.withResolvers<void>();
  readonly #gone = Promise.withResolvers<void>();
  readonly #exited = Promise.withResolvers<void>();
  readonly #timeouts = new Map<string, number>();
  readonly #probe = new Probe();
  readonly #watchdog = new Watchdog();
  readonly #handle: ThreadHandle;
  readonly #stats: RunnerStats;
  readonly #log: Log;
  readonly #onChange: (jobMs?: number) => void;
  #phase: "starting" | "running" | "draining" | "stopping" | "exited" = "starting";
  #caughtUp = 0;
  #begun = 0;
  /** When it took the oldest job that it has not caught up with, and whether a turn has ended `BEHIND_MS` after that. */
  #busySince = 0;
  #isBehind = false;
  #isTimedOut = false;
  /** If it dies meanwhile, `onFailure` may be why, and telling that of it would end every later thread too. */
  #isReportingDeath = false;

  /** When the thread has just caught up, `onChange` hears how long its jobs took on average. */
  constructor(spawn: Spawn, commits: WaitingCommits, stats: RunnerStats, log: Log, onChange: (jobMs?: number) => void) {
    this.#stats = stats;
    this.#log = log;
    this.#onChange = onChange;
    this.jobs = new ThreadJobs((message) => this.#handle.post(message), commits, stats, log, onChange);
    this.#handle = spawn(
      {
        probe: this.#probe.cells,
        callbackTime: stats.callbackTime.cells,
        queueWait: stats.queueWait.cells,
        loopLag: stats.loopLag.cells,
      },
      { onMessage: (message) => this.#receive(message), onExit: (error) => void this.#onExit(error) },
    );
  }

  /** Rejects if the app does not load, or `onStart` fails. */
  get started(): Promise<void> {
    return this.#started.promise;
  }

  /** Resolves once the thread is gone. Its commits may yet wait for a gateway for any length of time. */
  get gone(): Promise<void> {
    return this.#gone.promise;
  }

  /** Resolves once the thread is gone, and each of its jobs is committed or handed back. */
  get exited(): Promise<void> {
    return this.#exited.promise;
  }

  get isRunning(): boolean {
    return this.#phase === "running";
  }

  get demand(): Demand {
    if (!this.isRunning || !this.#watchdog.isResponsive) return "none";
    const { lastId, byId, commits } = this.jobs;
    if (this.#caughtUp === lastId)
      return commits.hasRoom("backlog") ? "any" : commits.hasRoom("quiet") ? "quiet" : "none";
    if (!this.#isBehind || this.#begun !== lastId || !commits.hasRoom("quiet")) return "none";
    const recent = byId.keys().filter((id) => id > this.#caughtUp);
    return recent.drop(MOST_JOBS_WHILE_BEHIND).next().done ? "quiet" : "none";
  }

  /** Whether it can be expected to want another job soon. */
  get keepsUp(): boolean {
    return this.isRunning && this.#watchdog.isResponsive && this.jobs.commits.hasRoom("backlog");
  }

  get backingOff(): number {
    return this.#probe.backingOff;
  }

  get blockedMs(): number {
    return this.#watchdog.blockedMs;
  }

  holds(queue: string): boolean {
    return this.jobs.byId.values().some((job) => job.data.queue === queue);
  }

  accept(job: Job): boolean {
    if (!this.isRunning || !(this.#timeouts.has(job.data.queue) || isActorQueue(job.data.queue))) return false;
    if (this.#caughtUp === this.jobs.lastId) this.#busySince = performance.now();
    this.jobs.add(job);
    return true;
  }

  /** Gives back its jobs, or those of one queue, finished or not. */
  handBack(queue?: string): void {
    for (const [id, job] of this.jobs.byId) if (queue === undefined || job.data.queue === queue) this.jobs.handBack(id);
  }

  /** Finishes its jobs, runs `onStop`, and exits. */
  drain(): void {
    if (this.#phase === "starting") this.terminate();
    if (this.#phase !== "running") return;
    this.#phase = "draining";
    this.#changed();
  }

  /** Has the app's `onFailure` hear how an earlier thread died. */
  reportDeath(death: UnexplainedDeath): void {
    this.#isReportingDeath = true;
    this.#handle.post({ type: "death", death });
  }

  terminate(): void {
    this.#handle.terminate();
  }

  #receive(message: FromCallbacks): void {
    switch (message.type) {
      case "turn":
        return this.#onTurn(message);
      case "suspect":
        return void this.jobs
          .setSuspect(message.job, message.event)
          .then(() => message.event && this.#probe.recorded());
      case "handBack":
        return this.jobs.handBack(message.job, [], message.delayMs);
      case "deathReported":
        this.#isReportingDeath = false;
        return;
      case "metrics":
        return this.appMetrics?.onAnswer(message.texts);
      case "log":
        return this.#log[message.level](message.fields, message.message);
      case "failed":
        this.#started.reject(new HalfsyncError("HS_BAD_APP", message.message));
        return this.terminate();
      case "started":
        for (const [protocol, ms] of Object.entries(message.timeouts)) {
          this.#timeouts.set(inputQueue(protocol), ms);
          this.#timeouts.set(actorQueue(protocol), ms);
          if (message.otherQueues.includes(taskQueue(protocol))) this.#timeouts.set(taskQueue(protocol), ms);
        }
        this.otherQueues = message.otherQueues;
        this.protocols = Object.keys(message.timeouts);
        this.#timeouts.set(COMPLETION_QUEUE, message.completionTimeoutMs);
        this.fingerprints = message.fingerprints;
        if (message.hasMetrics) this.appMetrics = new MetricsRequests(() => this.#handle.post({ type: "scrape" }));
        this.#phase = "running";
        this.#watchdog.start(this.#probe, () => this.#inspect());
        return this.#started.resolve();
    }
  }

  #onTurn({ caughtUp, begun, runs, commits }: Extract<FromCallbacks, { type: "turn" }>): void {
    const [jobs, busyMs] = [caughtUp - this.#caughtUp, performance.now() - this.#busySince];
    this.#caughtUp = caughtUp;
    this.#begun = begun;
    this.#isBehind = caughtUp !== this.jobs.lastId && busyMs >= BEHIND_MS;
    this.runs = runs;
    for (const commit of commits) this.jobs.commit(commit);
    this.#changed(jobs > 0 ? busyMs / jobs : undefined);
  }

  #changed(jobMs?: number): void {
    if (this.#phase === "draining" && this.jobs.byId.size === 0) {
      this.#phase = "stopping";
      this.#handle.post({ type: "stop" });
    }
    this.#onChange(jobMs);
  }

  #inspect(): void {
    this.jobs.refreshUsage();
    this.#changed();
    const { stuckMs } = this.#watchdog;
    if (stuckMs < GRACE_MS || stuckMs < this.#timeoutMs() + GRACE_MS) return;
    this.#isTimedOut = true;
    this.terminate();
  }

  /** The `timeoutMs` of the callback that blocks, or the longest of those that it could be. */
  #timeoutMs(): number {
    const known = this.jobs.byId.get(this.#probe.running?.job ?? 0);
    const queues = new Set((known ? [known] : [...this.jobs.byId.values()]).map((job) => job.data.queue));
    return Math.max(...[...this.#timeouts].map(([queue, ms]) => (queues.size === 0 || queues.has(queue) ? ms : 0)));
  }

  async #onExit(error?: Error): Promise<void> {
    this.#watchdog.stop();
    const how = error ? `failed: ${error.message}` : "exited";
    this.#started.reject(new HalfsyncError("HS_BAD_APP", `While the app was starting, its thread ${how}.`));
    const cause = this.#isTimedOut ? "timeout" : "crash";
    if (this.#phase === "running" || this.#phase === "draining") {
      this.#stats.threadsReplaced++;
      this.#log.error({ cause, error: error?.message, jobs: this.jobs.byId.size }, "the callback thread died");
      if (!this.#probe.running && !this.#isReportingDeath) this.unexplainedDeath = { cause, error: error?.message };
    }
    this.#phase = "exited";

    // If it is known which callback did it, the other jobs are not suspected.
    const running = this.#probe.running;
    const culprit: CrashedAttempt | undefined = running && { ...running, cause };
    for (const id of this.jobs.byId.keys()) {
      this.jobs.handBack(id, !running || running.job === id ? [crashField(culprit)] : []);
    }
    this.#gone.resolve();
    await this.jobs.written();
    this.#exited.resolve();
  }
}
