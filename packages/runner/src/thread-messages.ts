import type { Fingerprints } from "@halfsync/app";
import type { Commit, JobData, Usage } from "@halfsync/broker";
import type { LogLevel } from "@halfsync/host";
import type { UnexplainedDeath } from "./monitoring/failure-reporter.ts";

/** Memory that the two threads share. */
export interface SharedCells {
  probe: Int32Array;
  callbackTime: Float64Array;
  queueWait: Float64Array;
  loopLag: Float64Array;
}

/** What a commit's callbacks came to. It is counted once the commit has been applied. */
export interface CommitCounts {
  frames: number;
  completions: number;
  /** Actors' own events. */
  actorEvents: number;
  discarded: number;
  retries: number;
  parked: number;
  refusedBytes: number;
  /** Frames that failed and were not parked. Present only if there are any. */
  lost?: [connection: string, frames: number][];
}

export const emptyCounts = (): CommitCounts => ({
  frames: 0,
  completions: 0,
  actorEvents: 0,
  discarded: 0,
  retries: 0,
  parked: 0,
  refusedBytes: 0,
});

/** Runs that leave with a commit, to wait for their retry in the broker. */
export interface Deferred {
  runs: number;
  waitMs: number;
}

export interface JobCommit {
  job: number;
  /** Empty for completions. */
  protocol: string;
  commit: Commit;
  counts: CommitCounts;
  deferred: Deferred[] | undefined;
}

export type ToCallbacks =
  /** The most that its callbacks may have sent, and not yet had committed. */
  | { type: "limit"; bytes: number }
  /** The usage is left out if it has not been read again since the last job. */
  | { type: "job"; job: number; data: JobData; usage: Usage | undefined }
  /** The usage has been read again, and no job has come to bring it. */
  | { type: "usage"; usage: Usage }
  /** The job's last commit was applied, so it may send another. */
  | { type: "committed"; job: number }
  /** The job's task may now have sent this much in all. */
  | { type: "credit"; job: number; credit: number }
  /** The job is no longer ours. */
  | { type: "drop"; job: number }
  /** Asks for the app's metrics. */
  | { type: "scrape" }
  /** The thread before this one died, and the app's `onFailure` is to hear of it. */
  | { type: "death"; death: UnexplainedDeath }
  | { type: "stop" };

export type FromCallbacks =
  /** `onStart` has returned. Each protocol comes with its `timeoutMs`. */
  | {
      type: "started";
      timeouts: Record<string, number>;
      /** Those of actors and of tasks. */
      otherQueues: string[];
      completionTimeoutMs: number;
      fingerprints: Fingerprints;
      hasMetrics: boolean;
    }
  | { type: "failed"; message: string }
  /**
   * A turn of the loop has ended. Every run of the jobs up to `caughtUp` has finished, or is waiting, and each quiet job
   * up to `begun` has had its first slice. `runs` counts the unfinished runs of each queue.
   */
  | { type: "turn"; commits: JobCommit[]; caughtUp: number; begun: number; runs: Record<string, number> }
  /** An event of the job is about to hold the thread, which blocks until that is recorded; or none holds it any more. */
  | { type: "suspect"; job: number; event: string | undefined }
  | { type: "handBack"; job: number; delayMs: number }
  | { type: "metrics"; texts: string[] }
  | { type: "deathReported" }
  | { type: "log"; level: LogLevel; fields: object; message: string };

/** The supervisor's end of a callback thread. */
export interface ThreadHandle {
  post(message: ToCallbacks): void;
  terminate(): void;
}

/** Starts a callback thread. */
export type Spawn = (
  cells: SharedCells,
  listener: { onMessage(message: FromCallbacks): void; onExit(error?: Error): void },
) => ThreadHandle;
