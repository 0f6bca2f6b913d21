import { performance } from "node:perf_hooks";
import type { Frame } from "@halfsync/app";
import type { Log } from "@halfsync/host";
import type { Buckets } from "@halfsync/host/buckets";
import type { Clock } from "@halfsync/host/clock";
import type { Attempt } from "../attempts/attempt.ts";
import type { EventHandler } from "../attempts/event-handler.ts";
import { AttemptSpan, isTracing } from "../monitoring/attempt-span.ts";
import { contextOf, type FailureReporter } from "../monitoring/failure-reporter.ts";
import type { Probe } from "../probe.ts";
import { SuspectTracker } from "../recovery/suspect-tracker.ts";
import type { FromCallbacks } from "../thread-messages.ts";

/** Is told of attempts as they go. The test kit has one. */
export interface AttemptObserver {
  /** A callback returned a promise. It has ended once the attempt is sealed. */
  onAwait(protocol: string, frame: Frame, attempt: { readonly isSealed: boolean }): void;
  onFailure(protocol: string, frame: Frame, error: Error): void;
}

/** A run at its current event. */
export interface WatchedRun {
  readonly job: { readonly id: number; readonly clock: Clock; readonly log: Log };
  readonly index: number;
  readonly handler: EventHandler;
  readonly eventName: string;
  /** Counted from the run's first event. */
  readonly eventOffset: number;
  /** Its job may have killed a worker. */
  readonly isSuspect: boolean;
}

/** Watches a thread's callbacks: it times and traces them, reports failures, and shows the supervisor which one is running. */
export class CallbackMonitor {
  /** `performance.now()`, as last read. One callback's end is the next one's start, so each costs one reading. */
  time = 0;
  readonly probe: Probe;
  readonly failures: FailureReporter;
  readonly #observer: AttemptObserver | undefined;
  readonly #suspects = new SuspectTracker();
  readonly #durations: Buckets;
  readonly #post: (message: FromCallbacks) => void;

  constructor(
    probe: Probe,
    durations: Buckets,
    post: (message: FromCallbacks) => void,
    failures: FailureReporter,
    observer?: AttemptObserver,
  ) {
    this.probe = probe;
    this.#durations = durations;
    this.#post = post;
    this.failures = failures;
    this.#observer = observer;
  }

  /** Shows the supervisor that the run's current event has the thread. */
  show({ job, index, eventOffset }: WatchedRun, attempt: number): void {
    this.probe.enter(job.id, index, eventOffset, attempt);
  }

  /** Begins an attempt. Either `end` or `onAbandoned` must follow. */
  invoke(run: WatchedRun, attempt: Attempt): unknown {
    this.show(run, attempt.number);
    return run.isSuspect ? this.#invokeAsSuspect(run, attempt) : invokeInSpan(run, attempt);
  }

  onAwait({ handler }: WatchedRun, attempt: Attempt): void {
    this.#leave();
    this.#observer?.onAwait(handler.protocolName, handler.frame(attempt), attempt);
  }

  /** The callback has ended. Returns how long it took. */
  end(run: WatchedRun, startedAt: number): number {
    this.#leave();
    if (run.isSuspect) this.#suspects.end();
    this.#durations.observe(this.time - startedAt);
    return this.time - startedAt;
  }

  onAbandoned(run: WatchedRun, { span }: Attempt): void {
    if (run.isSuspect) this.#suspects.end();
    span?.abandon();
  }

  onSuccess({ span }: Attempt): void {
    span?.end();
  }

  onFailure({ handler }: WatchedRun, { span }: Attempt, frame: Frame, error: Error): void {
    const report = () => {
      this.#observer?.onFailure(handler.protocolName, frame, error);
      this.failures.reportAttempt(handler, frame, error);
    };
    // An error tracker that `onFailure` calls finds the span that failed.
    if (span) span.run(report);
    else report();
    span?.fail(error);
  }

  /** An attempt that ended another thread is about to be failed. Its own span died with that thread. */
  onCrashFound({ handler, job }: WatchedRun, attempt: Attempt): void {
    if (isTracing()) attempt.span = new AttemptSpan(handler, handler.frame(attempt), job, true);
  }

  /** The event is about to run again, and may end this thread too, so `onFailure` hears of the last death first. */
  onUncountedCrash({ handler }: WatchedRun, attempt: Attempt, error: Error): void {
    void this.failures.report(error, contextOf(handler, handler.frame(attempt)));
    this.time = performance.now();
  }

  /** Whenever a suspect's attempt holds the thread, the broker has that on record. */
  #invokeAsSuspect(run: WatchedRun, attempt: Attempt): unknown {
    const [job, event] = [run.job.id, run.eventName];
    const onEnter = () => {
      this.show(run, attempt.number);
      this.probe.awaitRecord(() => this.#post({ type: "suspect", job, event }));
    };
    const onLeave = () => {
      this.probe.leave();
      this.#post({ type: "suspect", job, event: undefined });
    };
    return this.#suspects.call({ attempt, onEnter, onLeave }, () => invokeInSpan(run, attempt));
  }

  /** A callback has returned, or awaits. */
  #leave(): void {
    this.probe.leave();
    this.time = performance.now();
  }
}

/** It holds no closure, so that without an SDK it allocates nothing. */
function invokeInSpan({ handler, job }: WatchedRun, attempt: Attempt): unknown {
  if (!isTracing() || !handler.isTraced) return handler.invoke(attempt);
  attempt.span = new AttemptSpan(handler, handler.frame(attempt), job);
  return attempt.span.run(handler.invoke.bind(handler, attempt));
}
