import type { Fingerprints } from "@halfsync/app";
import { COMPLETION_QUEUE, isTaskQueue } from "@halfsync/wire";
import { SUMMARY_LATE_MS } from "@halfsync/wire/limits";
import type { Durability } from "./durability.ts";

/** What a process has counted. A count that does not apply to its role stays 0. */
export interface Counts {
  /** Frames read from connections. */
  received: number;
  /** Frames and actors' own events whose callback succeeded. */
  handled: number;
  completions: number;
  retries: number;
}

/** How much of a protocol's traffic a process has lost at one stage, and how much has got past that stage. */
export interface Losses {
  protocol: string;
  /** Logins that an error refused, input that a gateway dropped, or frames that failed and were not parked. */
  stage: "login" | "gateway" | "callback";
  lost: number;
  passed: number;
  /** How often a loss was another sender's than the loss before it. One client alone adds 1 at most. */
  senders: number;
}

/** What a process is doing. Its gateway fills in one part, and its runner the other. */
export interface Activity {
  protocols: string[];
  /** Those of them that have actors, and tasks. */
  actorProtocols?: string[];
  taskProtocols?: string[];
  /** Of the app that it loaded. */
  fingerprints?: Fingerprints;
  /** The id of its gateway, with which the ids of its connections begin. */
  gatewayId?: string;
  /** Set once its gateway is drained: the time until the last connection is closed. */
  drainLeftMs?: number | undefined;
  /** The servers that its gateway dials and cannot keep a connection to. */
  dialsDown?: { protocol: string; server: string; why: string }[];
  connections: number;
  /** Sockets that are not being read, since their buffers are full. */
  paused: number;
  /** The age of the oldest event that its gateway has read and not yet seen committed. */
  oldestFrameMs: number;
  /** The frames that its gateway has read and not yet seen committed, by the queue that they go through. */
  unfinishedFrames?: Record<string, number>;
  /** Runs that it has taken and not finished, and those of them that are waiting to retry. */
  runs: number;
  backingOff: number;
  /** Those of `backingOff` that wait in the broker, by queue. */
  backingOffByQueue?: Record<string, number>;
  /** The events of actors, and of their connections, that failed in it and are waiting to retry. */
  actorEventsBackingOff?: number;
  /** For how long its callback thread's loop has not turned. */
  blockedMs: number;
  /** How many of its callback threads have crashed, or were ended for being stuck. */
  threadDeaths?: number;
  totals: Partial<Counts>;
  /** Since it started. */
  losses?: Losses[];
}

/** What a process announces. It holds totals only, and nothing of any one connection. */
export interface Summary extends Omit<Activity, "losses"> {
  role: "start" | "gateway" | "worker" | "completer" | "lf";
  state: "starting" | "ready" | "draining" | "stopping";
  host: string;
  pid: number;
  version: string;
  /** Its `HALFSYNC_APP_VERSION`, which may be any text. */
  appVersion?: string | undefined;
  uptimeMs: number;
  /** For how long it has been ready, if it is. */
  readyMs?: number | undefined;
  /** The queues that it adds to, and those that it takes from. */
  fills: string[];
  takes: string[];
  totals: Counts;
  /** Since its last announcement. */
  perSecond: Counts;
  /** Over the last `LOSS_WINDOW_MS`. */
  recentLosses?: Losses[];
}

/** A process that has announced itself lately. */
export interface Member extends Summary {
  id: string;
  /** The `LEVEL` of its release. */
  level: number;
  /** Time since its last announcement. */
  silentMs: number;
  /** Time since it got through to Redis again, if it was ever cut off. */
  returnedMs?: number | undefined;
}

/** A queue's depth, in jobs. An age is 0 when there is no such job. */
export interface QueueStatus {
  name: string;
  waiting: number;
  active: number;
  /** Jobs that wait for a retry. */
  delayed: number;
  oldestWaitingMs: number;
  oldestActiveMs: number;
  /** An operator has stopped it with BullMQ's `pause()`. */
  isPaused: boolean;
}

/** Who holds a lock, and how often it has been taken. */
export interface LockStatus {
  /** A member's id. */
  holder: string | null;
  turns: number;
}

/** What one protocol holds of one share of the broker's memory. Completions are under the empty name. */
export interface ShareStatus {
  share: "state" | "queued" | "posts" | "parked" | "completions";
  protocol: string;
  bytes: number;
  /** How much more it may add, small additions aside. */
  roomBytes: number;
}

/** Some of a protocol's actors, and the name of the one that has been among them longest. */
export interface ActorListStatus {
  count: number;
  oldest: string;
  oldestMs: number;
}

/** One protocol's actors. */
export interface ActorStatus {
  protocol: string;
  stored: number;
  /** Those that will be woken: for a timer, a retry, their mailbox or their expiry. */
  scheduled: number;
  /** By how much the earliest of those times has passed. */
  overdueMs: number;
  /** The messages in their mailboxes. */
  deliveries: number;
  /** Those with an event that waits for a retry, and those with a connection that waits for older ones to close. */
  retrying: ActorListStatus;
  handingOver: ActorListStatus;
  /** Those that refuse posts or deliveries. */
  full: { name: string; part: "inbox" | "mailbox" }[];
}

/** A whole deployment at one instant. */
export interface Status {
  members: Member[];
  queues: QueueStatus[];
  leader: LockStatus;
  completer: LockStatus;
  parked: number;
  shares: ShareStatus[];
  actors: ActorStatus[];
  /** `null` when the queues are in memory. A `maxBytes` of 0 is no limit. */
  redis: { usedBytes: number; maxBytes: number } | null;
  durability?: Durability | undefined;
  /** Redis is only just back, so a process that is missing or silent may yet report. */
  isSettling?: boolean;
  /** Set while Redis refuses every write. */
  writeRefusal?: { problem: string; advice: string } | undefined;
}

const ROLE_ORDER = ["start", "gateway", "worker", "lf", "completer"];

/** Sorts members in the order that a frame passes through their roles, then by host and pid. */
export function byPlace(a: Member, b: Member): number {
  return ROLE_ORDER.indexOf(a.role) - ROLE_ORDER.indexOf(b.role) || a.host.localeCompare(b.host) || a.pid - b.pid;
}

/** The members that take jobs from a queue, or will once they have room. */
export function takersOf({ members }: Pick<Status, "members">, queue: string): Member[] {
  // A drained `halfsync start` still runs callbacks.
  return members.filter(({ state, takes }) => (state === "ready" || state === "draining") && takes.includes(queue));
}

/** Whether it has missed an announcement. */
export function isSilent(member: Member): boolean {
  return member.silentMs > SUMMARY_LATE_MS;
}

/** All that failed in a member and is waiting to retry. */
export const retryingIn = ({ backingOff, actorEventsBackingOff = 0 }: Member) => backingOff + actorEventsBackingOff;

export const jobsIn = ({ waiting, active, delayed }: QueueStatus) => waiting + active + delayed;

/** The age of the oldest job that is due or taken. A task that runs is not waiting, however long it takes. */
export function oldestJobMs({ name, oldestWaitingMs, oldestActiveMs }: QueueStatus): number {
  return Math.max(oldestWaitingMs, isTaskQueue(name) ? 0 : oldestActiveMs);
}

/** The frames that live gateways have read for some queues, and that are not yet committed. */
export function framesIn({ members }: Pick<Status, "members">, queues: QueueStatus[]): number {
  return members
    .filter((member) => !isSilent(member))
    .flatMap(({ unfinishedFrames }) => queues.map(({ name }) => unfinishedFrames?.[name] ?? 0))
    .reduce((sum, frames) => sum + frames, 0);
}

/** Sorts queues by name, which groups them as actors, input and tasks. Completions come last. */
export function byName(a: QueueStatus, b: QueueStatus): number {
  return Number(a.name === COMPLETION_QUEUE) - Number(b.name === COMPLETION_QUEUE) || a.name.localeCompare(b.name);
}
