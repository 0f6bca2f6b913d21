import type { App, Frame } from "@halfsync/app";
import type { LogLevel } from "@halfsync/host";
import type { Buckets } from "@halfsync/host/buckets";
import type { Clock } from "@halfsync/host/clock";
import type { Probe } from "../probe.ts";
import type { OpenJob } from "./job.ts";
import type { Turnstile } from "./turnstile.ts";

export interface Runnable {
  /** Goes on until it is finished, must wait, or `context.time` passes `until`. */
  advance(until: number): void;
}

/** Is told of attempts as they go. The test kit has one. */
export interface Witness {
  /** A callback returned a promise. It has ended once the attempt is sealed. */
  onAwait(protocol: string, frame: Frame, attempt: { readonly isSealed: boolean }): void;
  onFailure(protocol: string, frame: Frame, error: Error): void;
}

/** What the runs on one thread share. */
export interface Context {
  readonly app: App;
  readonly clock: Clock;
  readonly probe: Probe;
  readonly witness: Witness | undefined;
  readonly callbackTime: Buckets;
  readonly queueWait: Buckets;
  /** Completions are attempted one at a time. */
  readonly completions: Turnstile;
  /** So are events that were running when a worker died. */
  readonly suspects: Turnstile;
  /** `performance.now()`, as last read. One callback's end is the next one's start, so each costs one reading. */
  time: number;
  wake(run: Runnable): void;
  /** The job has something to commit at the end of this turn. */
  changed(job: OpenJob): void;
  countRuns(change: number): void;
  log(level: LogLevel, fields: object, message: string): void;
}
