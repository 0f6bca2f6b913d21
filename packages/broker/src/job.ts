import type { ParkedEvents, ProgressField, RemoteEffects } from "@halfsync/wire";
import type { Share, Usage } from "./shares.ts";

/** A connection's number, and bytes that belong to it. */
export type ConnectionBlob = [connection: number, blob: Uint8Array];

/** What is known of a connection whose run has been in flight for long. Its gateway says so, unless that has itself ended. */
export interface RunNote {
  /** Nothing more is read, so its close follows the events that wait. */
  hasEnded: boolean;
  /** The size of the events that wait behind the run. */
  bytesBehind: number;
  /** Its link is closed and nothing waits behind the run, so the worker goes on to a close for this reason. */
  closeReason?: string;
}

/** What a job holds. */
export interface JobData {
  queue: string;
  /** A batch; from the completion queue, JSON lines; or from a queue of actors, what was loaded for their turns. */
  payload: Uint8Array;
  progress: ProgressField[];
  /** By connection, the base of each session that is a patch. One that the broker has lost is missing. */
  bases?: Map<number, Uint8Array> | undefined;
  /** How often its thread has died or its lease has expired. The latter may have been a death, or only an outage. */
  stalls: number;
  /** For each thread that died while it ran one of the job's events, that event. */
  suspects: string[];
  /** By connection. */
  notes: Record<number, RunNote>;
  isReplay: boolean;
  isBacklog: boolean;
  /** The `LEVEL` of the gateway that queued it. */
  level: number;
  /** For actors: how far the broker's clock is ahead of this process's. */
  clockOffsetMs: number;
  /** For actors: the name that the broker knows their taker by. */
  worker?: string | undefined;
  /** For a task: how much its gateway has allowed it to send, or 0. */
  credit?: number;
  /** How long it has been a delayed job, or 0. */
  delayedMs: number;
}

/** The memory that a job takes once it has been taken. */
export function sizeOfJob({ payload, bases }: JobData): number {
  return bases ? bases.values().reduce((sum, base) => sum + base.length, payload.length) : payload.length;
}

export const NO_NOTES: JobData["notes"] = Object.freeze({});

/** A job that this process has a lease on. The lease is renewed until the last commit, or `handBack`. */
export interface Job {
  readonly data: JobData;
  /** The gateway that queued it, if one did. */
  readonly gateway: string;
  /** What the broker held a moment ago, however old the job is. It is the same object until it is read again. */
  readonly usage: Usage;
  /** If more jobs were waiting, the time that it takes to fetch one. Otherwise 0. */
  readonly nextJobMs: number;
  /** Called if the job is no longer ours. Nothing can be committed after that. */
  onLost: ((cause?: "stopped") => void) | undefined;
  /** Called when a task's credit has grown. */
  onCredit?: (credit: number) => void;
  /**
   * Applies a commit exactly once, after the one before it. It waits while a gateway concerned has no room.
   * False if the job was lost first, or was handed back because a share had filled meanwhile.
   */
  commit(commit: Commit): Promise<boolean>;
  /** Returns the job, with its progress and these further fields, to the front of its queue; or to it after a delay. */
  handBack(progress?: ProgressField[], delayMs?: number): Promise<void>;
  /**
   * After a commit with a deferral, gives a check of whether the job still waits in the broker. The check keeps none of the
   * job's data. A broker whose workers take a job as soon as it is due need not have this.
   */
  watchDeferral?(): () => Promise<boolean>;
  /** Records which event a thread is about to run, or with none that it has survived. */
  setSuspect(thread: string, event: string | undefined): Promise<void>;
}

/** What is left of a job when all its unfinished runs wait for a retry. */
export interface Deferral {
  delayMs: number;
  /** The unfinished runs alone, if that is less than the job holds. */
  payload: Uint8Array | undefined;
}

/** How much a commit adds to a share. */
export interface Growth {
  share: Share;
  bytes: number;
  /**
   * The commit is refused if the protocol already holds this many bytes, or the broker this part of its capacity. Any
   * `lastResort` becomes that of the usage, and the commit is refused if that has another.
   */
  limit: { held: number; ceiling: number; lastResort: string } | undefined;
}

/** What finished callbacks did. All of it takes place, or none. */
export interface Commit {
  /** This worker is done with the job, which ends unless there is a deferral. */
  isLast: boolean;
  /** Makes it a delayed job. `progress` then replaces all that it had. */
  deferral?: Deferral | undefined;
  /** It can wait for small commits, so that they keep a way to a gateway that is behind. */
  isLarge?: boolean;
  progress: ProgressField[];
  /** The gateways whose runs it reports on: one for a batch or a task, none for completions, and any number for actors. */
  homes: Home[];
  /** If the job is a batch, the number that its home gave it. Otherwise 0. */
  batch: number;
  remote: RemoteEffects;
  /** Answers for the clients that wait on these tokens. */
  answers: [token: string, answer: Uint8Array][];
  parked: ParkedEvents[];
  growth?: Growth[];
  actors?: ActorChanges | undefined;
  /** The tasks to start, each with its job's payload, and those to stop. */
  tasks?: TaskChange[];
  /** How much a task's job now holds besides its payload. */
  progressBytes?: number;
}

/** What a commit has for one gateway whose runs it reports on. */
export interface Home {
  gateway: string;
  entries: Uint8Array[];
  /** Session records to store; an empty one is removed. */
  records: ConnectionBlob[];
  /** By how much those records grow. */
  stateBytes: number;
}

export type TaskChange = [protocol: string, id: string, payload?: Uint8Array];

/** What a commit does to actors. */
export interface ActorChanges {
  ops: Uint8Array;
  /** The line for the actors that its posts wake. */
  isBacklog: boolean;
  /** The time until the earliest wake that it asks for, or `Infinity`. */
  wakeInMs: number;
}

/** Roughly how many bytes a commit sends to the broker. */
export function sizeOfCommit({
  homes,
  remote,
  progress,
  answers,
  parked,
  deferral,
  actors,
  tasks = [],
}: Commit): number {
  let bytes = remote.entry.length + (deferral?.payload?.length ?? 0) + (actors?.ops.length ?? 0);
  for (const { entries, records } of homes) {
    for (const entry of entries) bytes += entry.length;
    for (const [, record] of records) bytes += record.length;
  }
  for (const [, , payload] of tasks) bytes += payload?.length ?? 0;
  for (const { messages } of remote.appends ?? []) for (const [, blob] of messages) bytes += blob.length;
  for (const list of [progress, answers]) for (const [, blob] of list) bytes += blob.length;
  for (const { session, events } of parked)
    bytes += events.reduce((sum, { payload }) => sum + payload.length, session.length);
  return bytes;
}
