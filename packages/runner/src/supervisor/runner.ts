import type { Job, PollOptions } from "@halfsync/broker";
import { HalfsyncError, toError } from "@halfsync/errors";
import type { Log, Metrics, Service } from "@halfsync/host";
import { sleep, within } from "@halfsync/host/clock";
import { fairLimit } from "@halfsync/host/fair-share";
import type { Activity } from "@halfsync/status";
import { actorQueue, COMPLETION_QUEUE, inputQueue, isTaskQueue, protocolOfQueue, taskQueue } from "@halfsync/wire";
import { STUCK_MS } from "@halfsync/wire/limits";
import { emptyCounts, type Spawn } from "../thread-messages.ts";
import { JobsAhead } from "./jobs-ahead.ts";
import { RunnerStats } from "./stats.ts";
import { CallbackThread } from "./thread.ts";
import { WaitingCommits } from "./waiting-commits.ts";

const RESPAWN_MS = 1000;
/** A poll for quiet jobs alone does not wait in the broker, so it is repeated after this long. */
const QUIET_POLL_MS = 5;

type JobKind = "input" | "completions" | "either";

/** What to ask the broker for. */
export interface Poll extends Required<Pick<PollOptions, "isQuietOnly" | "ahead" | "adopts">> {
  /** The queues of input, actors and tasks that have room, each time with another in front, so that none starves. */
  input: string[];
  hasRoomForCompletions: boolean;
}

export interface RunnerOptions {
  spawn: Spawn;
  log: Log;
  /** Serves only these of the app's protocols. */
  protocols?: string[] | undefined;
  /** The most unfinished runs, and bytes of jobs, that it holds. Each protocol has a reserve of both. Completions count apart. */
  maxRuns: number;
  maxBytes: number;
  /** On it, the jobs in hand are finished; those still unfinished after `drainMs` are handed back. */
  stopping: AbortSignal;
  drainMs: number;
}

/**
 * Runs jobs on a callback thread, which it replaces when it dies.
 * Worker, completer and LF all feed one of these, and differ only in how they come by the next job.
 */
export class Runner implements Service {
  readonly stats = new RunnerStats();
  /** Resolves after `onStop`. Rejects if the app cannot be started at all. */
  readonly done: Promise<void>;
  readonly #options: RunnerOptions;
  /** Besides the one in use, any that is starting or draining. */
  readonly #threads = new Set<CallbackThread>();
  readonly #commits = new WaitingCommits();
  readonly #ahead = new JobsAhead();
  /** The hand-backs of jobs that no thread has had. */
  #handedBack: Promise<unknown> = Promise.resolve();
  #thread: CallbackThread | undefined;
  #protocols: string[] = [];
  #queues: string[] = [];
  #change: PromiseWithResolvers<void> | undefined;
  #rotation = 0;
  #isPollPaused = false;

  constructor(options: RunnerOptions) {
    this.#options = options;
    options.stopping.addEventListener("abort", () => void this.#drain());
    this.done = this.#supervise();
  }

  ready(): boolean {
    return this.#thread?.isRunning === true && this.#thread.blockedMs < STUCK_MS;
  }

  hasRoom(kind: JobKind = "either"): boolean {
    const isWanted = !this.#isPollPaused && (this.#thread?.demand ?? "none") !== "none";
    if (!isWanted && (kind === "completions" || this.#wantedAhead === 0)) return false;
    return (
      (kind !== "input" && this.#hasRoomForCompletions()) ||
      (kind !== "completions" && this.#inputWithRoom().length > 0)
    );
  }

  /** The queues of input, actors and tasks that it takes from. */
  get queues(): readonly string[] {
    return this.#queues;
  }

  /** Runs that have been taken and are not finished. */
  get runs(): number {
    return [...this.#threads].flatMap((thread) => Object.values(thread.runs)).reduce((sum, runs) => sum + runs, 0);
  }

  expose(metrics: Metrics): void {
    this.stats.expose(metrics);
    metrics.readApp = async () => (await this.#thread?.appMetrics?.fetch()) ?? [];
    metrics.gauge("runs_in_progress", "Runs that this process has taken and not finished.", [], () => this.runs);
    metrics.gauge("runs_backing_off", "Runs that are waiting to retry.", [], () => this.#backingOff());
    metrics.gauge("callback_blocked_seconds", "Time since the callback thread's loop last turned, or 0.", [], () => {
      return this.#blockedMs / 1000;
    });
  }

  /** Its part of the process's summary. */
  async activity() {
    const { stats } = this;
    const [backingOff, actorEventsBackingOff] = await Promise.all([this.#backingOff(), stats.deferredOfActors.count()]);
    return {
      protocols: this.#protocols,
      actorProtocols: this.#protocols.filter((name) => this.#queues.includes(actorQueue(name))),
      taskProtocols: this.#protocols.filter((name) => this.#queues.includes(taskQueue(name))),
      fingerprints: this.#thread?.fingerprints ?? {},
      runs: this.runs,
      backingOff,
      backingOffByQueue: stats.deferred.byQueue,
      actorEventsBackingOff,
      losses: stats.losses,
      blockedMs: this.#blockedMs,
      threadDeaths: stats.threadsReplaced,
      totals: {
        handled: stats.total("frames") + stats.total("actorEvents"),
        completions: stats.total("completions"),
        retries: stats.total("retries"),
      },
    } satisfies Partial<Activity>;
  }

  /** It is ready meanwhile, but has room for no job. Call it before the first poll. */
  holdUntil(released: Promise<void>): void {
    this.#isPollPaused = true;
    void released.then(() => this.#resumePolls());
  }

  /** What the next poll should ask for. */
  nextPoll(): Poll {
    const input = this.#inputWithRoom();
    const first = this.#rotation++ % input.length;
    const ahead = this.#wantedAhead;
    const isQuietOnly = ahead === 0 && this.#thread?.demand === "quiet";
    if (isQuietOnly) this.#pausePolls();
    const rotated = first > 0 ? [...input.slice(first), ...input.slice(0, first)] : input;
    return {
      input: rotated,
      hasRoomForCompletions: this.#hasRoomForCompletions(),
      isQuietOnly,
      ahead,
      adopts: this.#adopts,
    };
  }

  /** Waits until there is room for a job. False once the process is stopping. */
  async room(kind?: JobKind): Promise<boolean> {
    const { stopping } = this.#options;
    while (!this.hasRoom(kind) && !stopping.aborted) await this.#changed();
    return !stopping.aborted;
  }

  /** Starts what a poll has brought, at once or as soon as the thread is free. A task's signals cannot wait. */
  acceptPolled(jobs: Job[]): void {
    const mayWait = this.#ahead.isActive;
    this.#ahead.onPolled(jobs.at(-1));
    for (const job of jobs) {
      if (mayWait && !isTaskQueue(job.data.queue)) this.#ahead.add(job);
      else this.startNow(job);
    }
    this.#moveAhead();
  }

  /** Starts a job without waiting for it. One that came as the thread was ending is handed back instead. */
  startNow(job: Job): void {
    if (!this.#thread?.accept(job)) this.#giveBack(job);
  }

  /** Waits until no job of the queue is in hand. */
  async finish(queue: string): Promise<void> {
    while (this.#threads.values().some((thread) => thread.holds(queue))) await this.#changed();
  }

  /** Gives back the queue's jobs, finished or not. */
  handBack(queue: string): void {
    for (const thread of this.#threads) thread.handBack(queue);
  }

  /** Loads the app again, on a new thread. If that fails it throws, and the old code goes on running. */
  async reload(): Promise<void> {
    const thread = new CallbackThread(this.#options.spawn, this.#commits, this.stats, this.#options.log, (jobMs) => {
      if (jobMs !== undefined) this.#ahead.onJobTime(jobMs);
      this.#notify();
    });
    this.#threads.add(thread);
    void thread.exited.then(() => {
      this.#threads.delete(thread);
      this.#notify();
    });
    await thread.started;
    const { protocols = thread.protocols } = this.#options;
    const unknown = protocols.find((name) => !thread.protocols.includes(name));
    if (unknown !== undefined) {
      thread.drain();
      const known = thread.protocols.join(", ");
      throw new HalfsyncError(
        "HS_BAD_SETTING",
        `The app has no protocol ${JSON.stringify(unknown)}. It has: ${known}.`,
      );
    }
    this.#protocols = protocols;
    const others = thread.otherQueues.filter((queue) => protocols.includes(protocolOfQueue(queue) as string));
    this.#queues = [...protocols.map(inputQueue), ...others];
    thread.jobs.limitOutput(this.#options.maxBytes);
    if (this.#thread?.unexplainedDeath) thread.reportDeath(this.#thread.unexplainedDeath);
    this.#thread?.drain();
    this.#thread = thread;
    for (const protocol of protocols) this.stats.count(protocol, emptyCounts());
    this.#notify();
  }

  async #backingOff(): Promise<number> {
    const deferred = await this.stats.deferred.count();
    return this.#threads.values().reduce((sum, thread) => sum + thread.backingOff, deferred);
  }

  get #blockedMs(): number {
    return Math.max(0, ...this.#threads.values().map((thread) => thread.blockedMs));
  }

  get #wantedAhead(): number {
    const { wanted } = this.#ahead;
    return wanted > 0 && this.#thread?.keepsUp ? wanted : 0;
  }

  /** Starts a job that was taken ahead if the thread would begin it now, and gives back those that it will not reach in time. */
  #moveAhead(): void {
    if (this.#ahead.isEmpty) return;
    const demand = this.#thread?.demand ?? "none";
    const job = demand === "none" ? undefined : this.#ahead.next(demand === "quiet");
    if (job) this.startNow(job);
    for (const stale of this.#ahead.removeStale(!this.#thread?.isRunning)) this.#giveBack(stale);
  }

  #giveBack(job: Job): void {
    this.#handedBack = Promise.all([this.#handedBack, job.handBack()]).then(() => {});
  }

  /** A protocol whose callbacks hang fills only its own part of the limits. */
  #inputWithRoom(): string[] {
    return this.#withRoom(this.#queues);
  }

  #hasRoomForCompletions(): boolean {
    return this.#withRoom([COMPLETION_QUEUE]).length > 0;
  }

  /** Whether the app lacks the actors of this queue, which would then never expire, and could not be erased. */
  readonly #adopts = (queue: string): boolean => {
    const thread = this.#thread;
    if (!thread || thread.otherQueues.includes(queue)) return false;
    const protocol = protocolOfQueue(queue) as string;
    const isLeftOut = thread.protocols.includes(protocol) && !this.#protocols.includes(protocol);
    return !isLeftOut && this.#withRoom([...this.#queues, queue]).includes(queue);
  };

  /** Those of the queues that have room, when they share the limits. */
  #withRoom(queues: string[]): string[] {
    const thread = this.#thread;
    if (!thread) return [];
    if (thread.jobs.byId.size === 0) return queues;
    const { maxRuns, maxBytes } = this.#options;
    const runs = queues.map((queue) => thread.runs[queue] ?? 0);
    const bytes = queues.map((queue) => thread.jobs.bytes[queue] ?? 0);
    const isWithin = (limit: number, used: number[], own = 0) => own < fairLimit(limit, own, used);
    return queues.filter((_, at) => isWithin(maxRuns, runs, runs[at]) && isWithin(maxBytes, bytes, bytes[at]));
  }

  #pausePolls(): void {
    this.#isPollPaused = true;
    setTimeout(() => this.#resumePolls(), QUIET_POLL_MS);
  }

  #resumePolls(): void {
    this.#isPollPaused = false;
    this.#notify();
  }

  async #supervise(): Promise<void> {
    const { stopping, log } = this.#options;
    while (!stopping.aborted) {
      try {
        await (this.#thread?.isRunning ? this.#thread?.gone : this.reload());
      } catch (error) {
        if (stopping.aborted) break;
        if (!this.#thread) throw error;
        log.error({ error: toError(error).message }, "cannot start a new callback thread; trying again");
        await sleep(RESPAWN_MS, stopping);
      }
    }
    await this.#allExited();
    await this.#handedBack;
  }

  async #drain(): Promise<void> {
    for (const thread of this.#threads) thread.drain();
    this.#notify();
    if (await within(this.#options.drainMs, this.#allExited())) return;
    for (const thread of this.#threads) thread.handBack();
  }

  #allExited(): Promise<unknown> {
    return Promise.all(this.#threads.values().map((thread) => thread.exited));
  }

  #changed(): Promise<void> {
    this.#change ??= Promise.withResolvers();
    return this.#change.promise;
  }

  #notify(): void {
    this.#moveAhead();
    this.#change?.resolve();
    this.#change = undefined;
  }
}
