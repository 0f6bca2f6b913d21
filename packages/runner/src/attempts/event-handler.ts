import type { Attempts, Frame } from "@halfsync/app";
import type { Commit, ConnectionBlob, TaskChange } from "@halfsync/broker";
import type { ActorOp, Bind, MessagesBuilder, ParkedEvents, Receipt, RunReport, Segment, Trace } from "@halfsync/wire";
import type { CommitCounts } from "../thread-messages.ts";
import type { Attempt } from "./attempt.ts";

/** What the runs of one commit add to it, besides their reports. */
export interface CommitDraft {
  readonly counts: CommitCounts;
  /** Those of the gateway whose run is reporting. */
  records: ConnectionBlob[];
  readonly receipts: Receipt[];
  /** Present once a run has bound a user. */
  binds?: Bind[];
  readonly answers: Commit["answers"];
  readonly parked: ParkedEvents[];
  readonly actorOps: ActorOp[];
  readonly tasks: TaskChange[];
  /** By how much the stored sessions grow, and the parked store. */
  stateBytes: number;
  parkedBytes: number;
  /** Some of that growth is allowed past its share. */
  mayOverdraw: boolean;
}

/** The event cannot go on until the broker has room. That is no failure, so neither `retry` nor `onFailure` is told. */
export interface Wait {
  readonly reason: string;
  /** Looking again calls no callback, so it is done soon and often. */
  readonly isCheap?: boolean;
}

/**
 * The events of one run: which callback each one calls, and what its success or failure does.
 * When to call, retry or blame is not a handler's business, so a new kind of work needs only a new handler.
 *
 * A callback that has returned is kept whole or not at all. `prepare` does all that can fail, and only its `Plan` lets
 * `apply` be called. An error from `prepare` fails the attempt. One from any method but that and `invoke` ends the thread.
 */
export interface EventHandler<Plan = unknown> {
  readonly id: string;
  readonly protocolName: string;
  readonly connectionId?: string | undefined;
  readonly user: string | undefined;
  readonly actorName?: string | undefined;
  /** What the app calls the callback that is next, such as `onFrame` or `actor.onTimer`. */
  readonly callbackName: string;
  /** Whether the next attempt is worth a span: it calls the app, or is something that a caller's span asked for. */
  readonly isTraced: boolean;
  /** The span that caused the current event. */
  readonly trace: Trace;
  readonly policy: Attempts;
  readonly hasEnded?: boolean;
  /** The number of the current event. */
  readonly reached: number;
  /** How many events it has passed that have no number. */
  readonly insertions?: number;
  readonly isFinished: boolean;
  /** The current event has been given up, and the next call is its `onError`. */
  readonly isInOnError: boolean;
  /** The next call may cover several events. */
  readonly isBulk: boolean;
  /** Roughly how much the next report will hold. */
  readonly unreportedBytes: number;
  /** The next call ends a connection, so a report before it would store state in vain. */
  readonly freesState?: boolean;
  /** The session as of the last report. */
  readonly sessionBytes: Buffer;
  /** The events from `reached` on, if they are no longer those that the job holds. Otherwise empty. */
  readonly resplit: Segment[];
  /** Moves past the current event if it needs no callback. */
  skip(): "skipped" | "needed" | Wait;
  frame(attempt: Attempt): Frame;
  invoke(attempt: Attempt): unknown;
  /** Throws unless all that the callback did can be kept. It changes nothing that `undo` does not forget. */
  prepare(attempt: Attempt, result: unknown): Plan;
  /** Keeps what the callback did, and moves on. It cannot fail. */
  apply(plan: Plan, attempt: Attempt): void;
  /** Forgets what the callback did. If that has "settled" the failure, `retry` does not apply. */
  undo(attempt: Attempt, error: Error): "settled" | "failed" | Wait;
  /** The wait that this error of `prepare` calls for, if it is no failure. */
  waitFor?(error: Error): Wait | undefined;
  /** Whether this failure ends the attempts, whatever `retry` says. */
  isFinal?(error: Error): boolean;
  /** Parks the event and moves on, or has `onError` run first. */
  giveUp(attempt: Attempt, error: Error): Wait | undefined;
  /** Hands over all that has happened since the last report. */
  report(draft: CommitDraft): RunReport<MessagesBuilder>;
}
