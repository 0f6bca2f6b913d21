import { performance } from "node:perf_hooks";
import { type App, DEFAULTS, fingerprintsOf } from "@halfsync/app";
import type { JobData } from "@halfsync/broker";
import { toError } from "@halfsync/errors";
import type { Log, LogLevel } from "@halfsync/host";
import { Buckets } from "@halfsync/host/buckets";
import type { Clock } from "@halfsync/host/clock";
import { actorQueue, isActorQueue, isTaskQueue, taskQueue } from "@halfsync/wire";
import { PULSE_MS } from "@halfsync/wire/limits";
import { Serials } from "../attempts/serials.ts";
import { FailureReporter } from "../monitoring/failure-reporter.ts";
import { MetricsCollector } from "../monitoring/metrics-collector.ts";
import { threadLog } from "../monitoring/thread-log.ts";
import { Probe } from "../probe.ts";
import { forLog } from "../recovery/failure.ts";
import { Ledger } from "../shares/ledger.ts";
import type { FromCallbacks, SharedCells, ToCallbacks } from "../thread-messages.ts";
import { ActorJob } from "./actor-job.ts";
import { BatchJob } from "./batch-job.ts";
import { type AttemptObserver, CallbackMonitor } from "./callback-monitor.ts";
import type { JobOwner, OpenJob } from "./open-job.ts";
import { ReadyRuns } from "./ready-runs.ts";
import type { Stepper } from "./stepper.ts";
import { TaskJob } from "./task-job.ts";
import { JobUnpacker } from "./unpack-job.ts";

/** Callbacks run for this long at most before what they did is committed, and other runs get their turn. */
const SLICE_MS = 10;

/** A job that this release cannot read is left to others for this long. */
const UNREADABLE_MS = 5000;

export interface ExecutorOptions {
  app: App;
  cells: SharedCells;
  clock: Clock;
  /** Sends a message to the supervisor. */
  post(message: FromCallbacks): void;
  /** The next message from the supervisor that the loop has yet to deliver, if it can be had at once. */
  takeMessage?(): ToCallbacks | undefined;
  /** Ends the thread, after `onStop`. */
  exit(): void;
  /** Ends the thread as crashed, so that its jobs are recovered. */
  crash(error: Error): void;
  observer?: AttemptObserver;
  /** Lines below this level are dropped here, so they cost no message. By default all are sent. */
  logLevel?: LogLevel | "silent";
}

/** The callback thread's loop: it advances the runs that are ready, and commits once per turn. */
export class Executor implements JobOwner {
  readonly clock: Clock;
  readonly log: Log;
  readonly monitor: CallbackMonitor;
  readonly ledger = new Ledger();
  readonly #app: App;
  readonly #post: (message: FromCallbacks) => void;
  readonly #takeMessage: ExecutorOptions["takeMessage"];
  readonly #exit: () => void;
  readonly #crash: (error: Error) => void;
  readonly #unpacker: JobUnpacker;
  readonly #metrics: MetricsCollector | undefined;
  /**
   * These two are replaced when they are empty. A collection that V8 clears or resizes stays linked to its old table,
   * which keeps finished jobs alive until a full collection, and makes each minor one several times as slow.
   */
  #jobs = new Map<number, OpenJob>();
  #changed = new Set<OpenJob>();
  readonly #pulse = setInterval(() => this.#beat(), PULSE_MS);
  readonly #loopLag: Buckets;
  #beatAt = performance.now();
  /** Quiet connections' runs go first. */
  readonly #urgent = new ReadyRuns();
  readonly #others = new ReadyRuns();
  /** Unfinished runs, by queue. */
  readonly #runs: Record<string, number> = {};
  #sliceEnd = 0;
  #loopTurnedAt = 0;
  #isWorking = false;
  #isTurnEnding = false;
  #lastJob = 0;
  #caughtUp = 0;
  #busyMark = 0;

  constructor({ app, cells, clock, post, takeMessage, exit, crash, observer, logLevel = "debug" }: ExecutorOptions) {
    this.clock = clock;
    this.log = threadLog(post, logLevel);
    const failures = new FailureReporter(app, this.log);
    this.monitor = new CallbackMonitor(
      new Probe(cells.probe),
      new Buckets(cells.callbackTime),
      post,
      failures,
      observer,
    );
    this.#metrics = app.metrics && new MetricsCollector(app.metrics, this.log);
    this.#app = app;
    this.#post = post;
    this.#takeMessage = takeMessage;
    this.#exit = exit;
    this.#crash = crash;
    const tools = { app, clock, log: this.log, ledger: this.ledger, serials: new Serials() };
    this.#unpacker = new JobUnpacker(tools, new Buckets(cells.queueWait));
    this.#loopLag = new Buckets(cells.loopLag);
  }

  async start(): Promise<void> {
    const { protocols, timeoutMs = DEFAULTS.timeoutMs } = this.#app;
    try {
      await this.#app.onStart?.();
    } catch (error) {
      clearInterval(this.#pulse);
      void this.monitor.failures.report(toError(error), { callback: "onStart" });
      return this.#post({ type: "failed", message: `The app's onStart failed: ${toError(error).message}` });
    }
    const timeouts = Object.entries(protocols).map(([name, each]) => [name, each.timeoutMs ?? DEFAULTS.timeoutMs]);
    const fingerprints = fingerprintsOf(this.#app);
    this.#post({
      type: "started",
      timeouts: Object.fromEntries(timeouts),
      otherQueues: Object.entries(protocols).flatMap(([name, { actor, tasks }]) => [
        ...(actor ? [actorQueue(name)] : []),
        ...(tasks ? [taskQueue(name)] : []),
      ]),
      completionTimeoutMs: timeoutMs,
      fingerprints,
      hasMetrics: this.#metrics !== undefined,
    });
  }

  receive(message: ToCallbacks): void {
    switch (message.type) {
      case "job":
        if (message.usage) this.ledger.update(message.usage);
        this.#open(message.job, message.data);
        break;
      case "usage":
        return this.ledger.update(message.usage);
      case "limit":
        this.ledger.mostUncommittedBytes = message.bytes;
        return;
      case "committed":
        this.#jobs.get(message.job)?.onCommitted();
        break;
      case "credit": {
        const job = this.#jobs.get(message.job);
        if (job instanceof TaskJob) job.task.window.grant(message.credit);
        return;
      }
      case "drop":
        this.#jobs.get(message.job)?.drop();
        this.#jobs.delete(message.job);
        break;
      case "scrape":
        return void this.#metrics?.collect().then((texts) => this.#post({ type: "metrics", texts }));
      case "death":
        return void this.monitor.failures.reportDeath(message.death).then(() => this.#post({ type: "deathReported" }));
      case "stop":
        return void this.#stop();
    }
    this.#work();
  }

  onReady(stepper: Stepper): void {
    (stepper.job.isUrgent ? this.#urgent : this.#others).push(stepper);
    if (this.#isWorking) return;
    this.#work();
    // Only runs that have waited since an earlier turn count. There are only so many, so the loop does turn again.
    if (this.monitor.time > this.#sliceEnd + SLICE_MS && stepper.advancedAt < this.#loopTurnedAt) this.#endTurnEarly();
  }

  onFault(error: Error): void {
    this.log.error(forLog(error), "halfsync's own code failed, so the callback thread is replaced; please report this");
    this.#crash(error);
  }

  onChanged(job: OpenJob): void {
    this.#changed.add(job);
    this.#endTurnSoon();
  }

  countRuns(queue: string, change: number): void {
    this.#runs[queue] = (this.#runs[queue] ?? 0) + change;
  }

  #open(id: number, data: JobData): void {
    if (this.#jobs.size === 0) {
      this.#jobs = new Map();
      this.#busyMark = performance.eventLoopUtilization().active;
    }
    this.#lastJob = id;
    try {
      const job = this.#jobOf(id, data);
      this.#jobs.set(id, job);
      for (const stepper of job.startable()) (job.isUrgent ? this.#urgent : this.#others).push(stepper);
    } catch (error) {
      this.log.error({ queue: data.queue, error: toError(error).message }, "cannot read a job; upgrade this worker");
      this.#post({ type: "handBack", job: id, delayMs: UNREADABLE_MS });
    }
  }

  #jobOf(id: number, data: JobData): OpenJob {
    if (isActorQueue(data.queue)) return new ActorJob(this, id, this.#unpacker.unpackActors(data));
    if (isTaskQueue(data.queue)) return new TaskJob(this, id, this.#unpacker.unpackTask(data));
    return new BatchJob(this, id, this.#unpacker.unpack(data));
  }

  #beat(): void {
    const now = performance.now();
    this.#loopLag.observe(now - this.#beatAt - PULSE_MS);
    this.#beatAt = now;
    this.monitor.probe.turn();
  }

  #work(): void {
    if (this.#isWorking) return;
    this.#isWorking = true;
    this.monitor.time = performance.now();
    this.#sliceEnd ||= this.monitor.time + SLICE_MS;
    while (this.monitor.time < this.#sliceEnd) {
      const urgent = this.#urgent.shift();
      const stepper = urgent ?? this.#others.shift();
      if (!stepper) break;
      if (urgent && !urgent.job.isUrgent) this.#others.push(urgent);
      else stepper.advance(this.#sliceEnd);
    }
    this.#isWorking = false;
    this.#endTurnSoon();
  }

  #endTurnSoon(): void {
    if (this.#isTurnEnding) return;
    this.#isTurnEnding = true;
    setImmediate(() => {
      this.#isTurnEnding = false;
      this.#loopTurnedAt = performance.now();
      this.#endTurn();
    });
  }

  /**
   * Node resumes all the callbacks whose timers or sockets are ready before its loop turns, however long they take.
   * So between two of them, this does what a turn would: it commits, and starts the jobs that have come.
   */
  #endTurnEarly(): void {
    this.monitor.probe.turn();
    this.#endTurn();
    for (let message = this.#takeMessage?.(); message; message = this.#takeMessage?.()) this.receive(message);
  }

  #endTurn(): void {
    try {
      this.#reportTurn();
    } catch (error) {
      this.onFault(toError(error));
    }
  }

  #reportTurn(): void {
    this.#sliceEnd = 0;
    this.#urgent.compact();
    this.#others.compact();
    const isIdle = this.#urgent.isEmpty && this.#others.isEmpty;
    if (isIdle) this.#caughtUp = this.#lastJob;
    const commits = this.#takeCommits();
    const begun = this.#urgent.isEmpty ? this.#lastJob : 0;
    this.#post({ type: "turn", commits, caughtUp: this.#caughtUp, begun, runs: { ...this.#runs } });
    if (!isIdle) this.#work();
  }

  /** The loop's busy time is shared out by units of work. */
  #takeCommits() {
    const jobs = [...this.#changed].filter((job) => job.canCommit);
    this.#changed = new Set();
    const units = jobs.reduce((sum, job) => sum + job.units, 0);
    let msPerUnit = 0;
    if (units > 0) {
      const { active } = performance.eventLoopUtilization();
      msPerUnit = (active - this.#busyMark) / units;
      this.#busyMark = active;
    }
    return jobs.map((job) => {
      const commit = job.takeCommit(msPerUnit);
      if (commit.commit.isLast) this.#jobs.delete(job.id);
      return commit;
    });
  }

  async #stop(): Promise<void> {
    try {
      await this.#app.onStop?.();
    } catch (error) {
      this.log.error(forLog(toError(error)), "onStop failed");
      void this.monitor.failures.report(toError(error), { callback: "onStop" });
    }
    clearInterval(this.#pulse);
    this.#exit();
  }
}
