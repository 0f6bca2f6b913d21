import type { Member, Status, Summary } from "@halfsync/status";
import type { ActorStore } from "./actor-store.ts";
import type { ClientListener, ClientPort } from "./client-port.ts";
import type { HistoryPort, Located } from "./history-port.ts";
import type { ConnectionBlob, Job, RunNote } from "./job.ts";
import type { ParkedStore } from "./parked-store.ts";
import type { RunSize } from "./shares.ts";

/** What stands between gateways and workers. Neither knows whether it is Redis or memory. */
export interface Broker {
  /** Whether it can be reached now. */
  readonly isConnected: boolean;
  /** Rejects if the broker turns out to be unusable, such as a Redis that evicts. It never resolves. */
  readonly refusal: Promise<never>;
  readonly parked: ParkedStore;
  readonly actors: ActorStore;
  /** Registers a gateway, under a new id. */
  gateway(listener: GatewayListener): GatewayPort;
  /** Opens the way for a client outside, whose id is new. It lasts as long as the broker. */
  client(id: string, listener: ClientListener): ClientPort;
  /** Has the failing events and tasks of a connection tried once more, at once, and then given up. */
  giveUp(connection: string): Promise<GivenUp>;
  poller(): Poller;
  /** A longer lease outlasts a longer outage, and leaves a dead holder in the way for longer. */
  lock(name: string, leaseMs?: number): Lock;
  /** Tries once to tell others of this process, or to withdraw it. A summary that is not renewed lapses. */
  announce(summary: Summary | undefined): Promise<void>;
  /** Reads the whole deployment. It rejects while the broker is away. */
  status(): Promise<Status>;
  /** As `status`, for the members alone. */
  members(): Promise<Member[]>;
  close(): void;
}

/** What a broker has done for `giveUp`. */
export interface GivenUp {
  /** How many events and tasks it has found failing in jobs. */
  count: number;
  /** The connection's actor, which must be asked too, since it holds the retries of its connections. */
  attachedTo?: { protocol: string; actor: string } | undefined;
}

/** A batch on its way into a queue. */
export interface OutgoingBatch {
  number: number;
  protocol: string;
  /** Its connections have much waiting, or have had much service, so other batches pass it. */
  isBacklog: boolean;
  /** Its connections are attached, and the blob is ops that push their runs to actors. */
  isForActors?: boolean;
  blob: Buffer;
}

/** A gateway's end of the broker. Each call is repeated until it has taken effect, once, or the gateway has ended. */
export interface GatewayPort {
  readonly id: string;
  readonly isRegistered: boolean;
  /** About how much one call of `enqueue` should hold. */
  readonly callBytes: number;
  /** The most that one run may ever take. */
  readonly largestRun: number;
  /** That of the usage. */
  readonly lastResort?: string | undefined;
  /** Whether a protocol may queue a batch that begins with a run of this size. After a no, `onRoom` says when to ask again. */
  hasRoom(protocol: string, size: RunSize, runBytes: number): boolean;
  /**
   * Queues batches, whose numbers count up. One call at a time. It waits while the broker is away.
   * Gives the number of jobs that wait ahead of the first quiet one, if other gateways may have queued any.
   */
  enqueue(batches: OutgoingBatch[]): Promise<number>;
  readonly history: HistoryPort;
  /** Tells tasks how much they may send in all, or to stop. One call at a time. */
  signalTasks(signals: TaskSignal[]): Promise<void>;
  /** Hands in this gateway's part, in JSON, of each receipt. */
  report(reports: [receipt: string, report: string][]): Promise<void>;
  /** A broker that cannot lose a write has none. */
  readonly repairs?: RepairPort;
  /** Tells whoever next takes these batches what has become of their connections. It is tried once, and says whether that worked. */
  annotate(batches: { number: number; protocol: string; notes: [connection: number, RunNote][] }[]): Promise<boolean>;
  /** The broker may be wrong about whether this gateway has the user, who is spelled as in the listener's `users`. */
  reviewUser(user: string): void;
  /** While the gateway's output is full, large commits for it wait. */
  setCongested(isCongested: boolean): void;
  /** Whether it keeps the base of each session, so that a run may bring a patch instead. */
  readonly takesPatches: boolean;
  /** Whether leftovers outlive this process. */
  readonly keepsLeftovers: boolean;
  /** Stores what connections leave behind, for the reaper. One call at a time. False if there is no room for it. */
  storeLeftovers(leftovers: ConnectionBlob[]): Promise<boolean>;
  /** Ends the gateway's lease, once its last batches are queued. */
  leave(): Promise<void>;
}

/** How a gateway corrects what the broker holds for it. An audit with an inventory follows each write. */
export interface RepairPort {
  /** Asks for an audit with an inventory. Requests within a second or so get one between them. */
  takeInventory(): void;
  /** The session records of those connections that have one, and have no run in the broker. */
  readIdleRecords(connections: number[]): AsyncIterable<ConnectionBlob>;
  /** Replaces the records of connections that have no run in flight, ahead of any later batch. It is tried once, and says whether that worked. */
  restate(records: ConnectionBlob[]): Promise<boolean>;
  /** Adds to the bytes of state that are counted for each protocol. */
  correctCounts(differences: [protocol: string, bytes: number][]): Promise<unknown>;
}

/** What the broker holds for a gateway. It comes in order with the entries, so it is true of the moment that it is heard. */
export interface Audit {
  /** Of the batches up to this one that are not yet seen finished, the broker has lost all but the `batches`. */
  last: number;
  batches: number[];
  /** The ids of the awaited tasks that have no job. */
  lostTasks: string[];
  /** Those that wait for this gateway's report. */
  receipts: string[];
  inventory?: Inventory | undefined;
}

/** The part of an audit that is taken only when the broker may hold what the gateway no longer has. */
export interface Inventory {
  /** Since the last inventory, the broker has turned out to be behind what the gateway has seen. */
  isAfterLoss: boolean;
  /** It was taken after every repair so far. */
  isCurrent: boolean;
  /** The connections that have a record. */
  sessions: number[];
  tasks: [protocol: string, id: string][];
  stateBytes: [protocol: string, bytes: number][];
}

/** A task's new credit. With none it is stopped: its job is removed wherever it is, and can commit nothing more. */
export interface TaskSignal {
  protocol: string;
  id: string;
  credit?: number;
}

/** What the broker tells a gateway. */
export interface GatewayListener {
  /** The users that the gateway has a connection of, each as `scopedName` spells it. */
  readonly users?: { has(user: string): boolean; names(): Iterable<string> };
  /** A commit's entry. Entries come once each, in the same order on every gateway. */
  onEntry(entry: Buffer): void;
  /** What the gateway waits for: whether any batch is unfinished, and its running tasks with their credit. */
  awaited?(): { hasBatches: boolean; tasks: Required<TaskSignal>[] };
  /** It comes after each reconnect, and every few seconds while anything is awaited. */
  onAudit(audit: Audit): void;
  /** The answers to lookups in histories. */
  onLocated(answers: Located[]): void;
  /** `hasRoom` may now give another answer. */
  onRoom?(): void;
  /** The gateway was given up for dead, and its connections are getting their close. */
  onReaped(): void;
}

/** Takes jobs from the queues, only when it is asked to. */
export interface Poller {
  /** Takes a job, waiting a quarter of a second at most. Quiet connections' jobs mostly come first, and then the first of the queues. */
  take(queues: string[], options?: PollOptions): Promise<Job[]>;
}

export interface PollOptions {
  /** Nothing is taken unless this is still held. */
  lease?: Lease;
  /** The broker may release the lease in the step that takes the job, or when it leaves a job to others. */
  handsOver?: boolean;
  /** It takes no backlog or retry, and does not wait. */
  isQuietOnly?: boolean;
  /** It takes up to this many jobs, and does not wait. */
  ahead?: number;
  /** A job in one of these queues ends the wait, and is left for another. */
  watched?: string[];
  /** Whether it would also take from this queue of actors, if no other process does. */
  adopts?(queue: string): boolean;
}

/** A lock with a lease, whose waiters sleep in the broker. */
export interface Lock {
  /** Waits for the lock. Returns nothing once the signal has aborted, which it notices within a second. */
  acquire(signal: AbortSignal): Promise<Lease | undefined>;
}

/** One turn at holding a lock. */
export interface Lease {
  readonly lock: string;
  /** Ends in the fencing number, which rises with each turn. */
  readonly token: string;
  /** By this process's own clock, counted from when it asked. */
  readonly isHeld: boolean;
  /** Renews the lease if that is due, and says whether it is still held. Call it at least every `LOCK_RENEW_MS`. */
  keep(): Promise<boolean>;
  /** A poll that `handsOver` has released it, so `release` has nothing left to do. */
  onReleased?(): void;
  /** Wakes one waiter. It does nothing if the lock has passed to another. */
  release(): Promise<void>;
}
