import { performance } from "node:perf_hooks";
import { type App, DEFAULTS } from "@halfsync/app";
import { toError } from "@halfsync/errors";
import type { LogLevel } from "@halfsync/host";
import { Buckets } from "@halfsync/host/buckets";
import type { Clock } from "@halfsync/host/clock";
import type { FromCallbacks, SharedCells, ToCallbacks } from "../messages.ts";
import { Probe, PULSE_MS } from "../probe.ts";
import type { Context, Runnable, Witness } from "./context.ts";
import { forLog } from "./failure.ts";
import type { OpenJob } from "./job.ts";
import { openJob } from "./open-job.ts";
import { Turnstile } from "./turnstile.ts";

/** Callbacks run for this long at most before what they did is committed, and other runs get their turn. */
const SLICE_MS = 10;

/** The callback thread's loop: it advances the runs that are ready, and commits once per turn. */
export class Executor implements Context {
  readonly app: App;
  readonly clock: Clock;
  readonly probe: Probe;
  readonly callbackTime: Buckets;
  readonly queueWait: Buckets;
  readonly completions = new Turnstile();
  readonly suspects = new Turnstile();
  time = 0;
  witness: Witness | undefined;
  readonly #post: (message: FromCallbacks) => void;
  readonly #onStopped: () => void;
  readonly #jobs = new Map<number, OpenJob>();
  readonly #changed = new Set<OpenJob>();
  readonly #pulse = setInterval(() => this.#beat(), PULSE_MS);
  readonly #loopLag: Buckets;
  #beatAt = performance.now();
  #ready: Runnable[] = [];
  #next = 0;
  #sliceEnd = 0;
  #isWorking = false;
  #isTurnEnding = false;
  #isDraining = false;
  #lastJob = 0;
  #caughtUp = 0;
  #runs = 0;
  #busyMark = 0;

  constructor(
    app: App,
    cells: SharedCells,
    clock: Clock,
    post: (message: FromCallbacks) => void,
    onStopped: () => void,
  ) {
    this.app = app;
    this.clock = clock;
    this.probe = new Probe(cells.probe);
    this.callbackTime = new Buckets(cells.callbackTime);
    this.queueWait = new Buckets(cells.queueWait);
    this.#loopLag = new Buckets(cells.loopLag);
    this.#post = post;
    this.#onStopped = onStopped;
  }

  async start(): Promise<void> {
    const { protocols, timeoutMs = DEFAULTS.timeoutMs } = this.app;
    try {
      await this.app.onStart?.();
    } catch (error) {
      clearInterval(this.#pulse);
      return this.#post({ type: "failed", message: `The app's onStart failed: ${toError(error).message}` });
    }
    const timeouts = Object.entries(protocols).map(([name, each]) => [name, each.timeoutMs ?? DEFAULTS.timeoutMs]);
    this.#post({ type: "started", timeouts: Object.fromEntries(timeouts), completionTimeoutMs: timeoutMs });
  }

  receive(message: ToCallbacks): void {
    switch (message.type) {
      case "job": {
        if (this.#jobs.size === 0) this.#busyMark = performance.eventLoopUtilization().active;
        this.#lastJob = message.job;
        const job = openJob(this, message.job, message.data);
        this.#jobs.set(job.id, job);
        for (const run of job.begin()) this.#ready.push(run);
        break;
      }
      case "committed":
        this.#jobs.get(message.job)?.onCommitted();
        break;
      case "drop":
        this.#jobs.get(message.job)?.drop();
        this.#jobs.delete(message.job);
        break;
      case "drain":
        this.#isDraining = true;
        break;
      case "stop":
        return void this.#stop();
    }
    this.#work();
  }

  wake(run: Runnable): void {
    this.#ready.push(run);
    this.#work();
  }

  changed(job: OpenJob): void {
    this.#changed.add(job);
    this.#endTurnSoon();
  }

  countRuns(change: number): void {
    this.#runs += change;
  }

  log(level: LogLevel, fields: object, message: string): void {
    this.#post({ type: "log", level, fields, message });
  }

  #beat(): void {
    const now = performance.now();
    this.#loopLag.observe(now - this.#beatAt - PULSE_MS);
    this.#beatAt = now;
    this.probe.turn();
  }

  #work(): void {
    if (this.#isWorking) return;
    this.#isWorking = true;
    this.time = performance.now();
    this.#sliceEnd ||= this.time + SLICE_MS;
    while (this.#next < this.#ready.length && this.time < this.#sliceEnd) {
      this.#ready[this.#next++]?.advance(this.#sliceEnd);
    }
    this.#isWorking = false;
    this.#endTurnSoon();
  }

  #endTurnSoon(): void {
    if (this.#isTurnEnding) return;
    this.#isTurnEnding = true;
    setImmediate(() => this.#endTurn());
  }

  #endTurn(): void {
    this.#isTurnEnding = false;
    this.#sliceEnd = 0;
    this.#ready = this.#ready.slice(this.#next);
    this.#next = 0;
    if (this.#ready.length === 0) this.#caughtUp = this.#lastJob;
    this.#post({ type: "turn", commits: this.#takeCommits(), caughtUp: this.#caughtUp, runs: this.#runs });
    if (this.#isDraining) {
      for (const job of this.#jobs.values()) if (job.isOnlyBackingOff) this.#post({ type: "handBack", job: job.id });
    }
    if (this.#ready.length > 0) this.#work();
  }

  /** The loop's busy time is shared out by units of work. */
  #takeCommits() {
    const jobs = [...this.#changed].filter((job) => job.canCommit);
    this.#changed.clear();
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
      await this.app.onStop?.();
    } catch (error) {
      this.log("error", forLog(toError(error)), "onStop failed");
    }
    clearInterval(this.#pulse);
    this.#onStopped();
  }
}
