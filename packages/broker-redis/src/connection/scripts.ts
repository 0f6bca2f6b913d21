// All that Redis is asked to run, and all that its Lua shares with TypeScript.
import { hash } from "node:crypto";
import { ACTOR_PART } from "@halfsync/broker";
import {
  actorQueue,
  COMPLETION_QUEUE,
  ENTRY_HEAD_BYTES,
  HISTORY_GROUP_BYTES,
  HISTORY_MESSAGE_BYTES,
  HISTORY_PAGE,
  HISTORY_SURPLUS,
  ITEM_BYTES,
  LEVEL,
  LOAD_LIMITS,
  MAIL_BYTES,
  MAILBOX_SOURCE,
  PATCH_MARK,
  RUN_SOURCE,
  taskQueue,
} from "@halfsync/wire";
import {
  AVOID_MS,
  CLIENT_KEYS_MS,
  ENTRY_BYTES,
  JOB_BYTES,
  JOB_LEASE_MS,
  LARGE_ENTRY_BYTES,
  LEFTOVERS_PART,
  OUTAGE_MS,
  PARKED_RECORD_BYTES,
  PASSING_PART,
  RECEIPT_BYTES,
  SWEEP_MS,
} from "@halfsync/wire/limits";
import { bundle, type Constants } from "./bundle.ts";
import { flag, integer, type Kind, list, number, pairs, record, takes, text } from "./parameters.ts";

/** Each is a local in any Lua file that mentions it. A number that is only passed on to Redis is given as text. */
const CONSTANTS: Constants = {
  COMPLETION_QUEUE,
  ACTOR_QUEUE: actorQueue(""),
  TASK_QUEUE: taskQueue(""),
  LEVEL: String(LEVEL),
  JOB_LEASE_MS: String(JOB_LEASE_MS),
  CLIENT_KEYS_MS: String(CLIENT_KEYS_MS),
  AVOID_MS,
  OUTAGE_MS,
  SWEEP_MS,
  JOB_BYTES,
  ENTRY_BYTES,
  RECEIPT_BYTES,
  PARKED_RECORD_BYTES,
  LARGE_ENTRY_BYTES,
  LEFTOVERS_PART,
  PASSING_PART,
  PATCH_MARK,
  ENTRY_HEAD_BYTES,
  HISTORY_GROUP_BYTES,
  HISTORY_MESSAGE_BYTES,
  HISTORY_SURPLUS_MS: HISTORY_SURPLUS.ms,
  HISTORY_SURPLUS_MESSAGES: HISTORY_SURPLUS.messages,
  HISTORY_PAGE_MESSAGES: HISTORY_PAGE.messages,
  HISTORY_PAGE_BYTES: HISTORY_PAGE.bytes,
  MOST_FULL_ACTORS: Math.ceil(1 / ACTOR_PART),
  ITEM_BYTES,
  MAIL_BYTES,
  MAILBOX_SOURCE,
  RUN_SOURCE,
  ACTORS_PER_JOB: LOAD_LIMITS.actorsPerJob,
  BYTES_PER_JOB: LOAD_LIMITS.jobBytes,
  ITEMS_PER_ACTOR: LOAD_LIMITS.itemsPerActor,
  EVENTS_PER_SOURCE: LOAD_LIMITS.eventsPerSource,
  EVENTS_PER_ACTOR: LOAD_LIMITS.eventsPerActor,
  MAIL_BYTES_PER_TURN: LOAD_LIMITS.mailBytes,
  EXPIRED_PER_TURN: LOAD_LIMITS.expiredIds,
};

/** What an operator reads must declare no writes, so that it runs while Redis refuses them. */
const READS = "#!lua flags=no-writes";
/** What empties the queues must run when Redis is full, or that would never drain. */
const DRAINS = "#!lua flags=allow-oom";
/** A full Redis refuses it. */
const FILLS = "#!lua";

const lease = record({ queue: text, id: text, token: text, takes: text, commits: integer });
/** An empty blob stands for one that was sent ahead. */
const batch = record({ number: text, queue: text, blob: text, isBacklog: flag });
const memory = record({ bytes: integer, used: integer, limit: integer, admitted: integer });
const taskSignals = list(record({ queue: text, id: text, credit: text }));
const parkedRecords = list(record({ id: text, summary: text, payload: text, count: integer }));
const recordToChange = record({ id: text, frames: integer });
const remote = record({
  audience: text,
  entry: text,
  binds: pairs,
  receipts: list(record({ id: text, stored: text, audience: text, piece: integer })),
  appends: list(record({ protocol: text, group: text, size: integer, ttlMs: number, limit: number, messages: pairs })),
});
const post = takes(
  {
    client: text,
    number: text,
    /** The event and the run are those of a callback that asks, or empty. */
    claims: list(record({ tokens: list(text), ms: text, event: text, run: text })),
    remote,
    actorOps: text,
  },
  { memory },
);

const commit = takes(
  {
    lease,
    /** Counts the commits under this lease. */
    number: text,
    isLast: flag,
    batch: text,
    homes: list(record({ gateway: text, entries: list(text), records: pairs, stateBytes: integer })),
    /** Every gateway that it adds to. */
    audience: text,
    isLarge: flag,
  },
  {
    limits: list(record({ share: text, held: number, ceiling: number, lastResort: text })),
    memory,
    /** What the job holds from now on, if that changes. */
    jobBytes: integer,
    /** An empty payload leaves the job's as it is. */
    deferral: record({ delayMs: integer, payload: text }),
    /** An empty payload stops the task. */
    tasks: list(record({ queue: text, id: text, payload: text })),
    progress: pairs,
    actors: record({ ops: text, isBacklog: flag }),
    remote,
    answers: pairs,
    parked: list(record({ connection: text, sessionDigest: text, session: text, events: parkedRecords })),
  },
);

const take = takes(
  {
    token: text,
    /** The lines to try, as letters of "qbr" in order. */
    lines: text,
    queues: list(text),
    /** Further queues whose markers the caller has waited on. */
    watched: list(text),
    /** No other process takes from these queues, so nothing is gained by leaving a retry. */
    isAlone: flag,
  },
  // With a lock, only its holder takes a job, and may release it in the same step.
  { lock: record({ name: text, token: text, isReleased: flag }) },
);

/** Every script, as FOLDER/NAME for `FOLDER/lua/NAME.lua`, with its first line and its parameters. */
const SCRIPTS = {
  "actors/list": [READS, takes({ protocol: text, cursor: text, about: text })],
  "actors/read": [READS, takes({ protocol: text, name: text, messages: integer })],
  "actors/wake": [DRAINS, takes({ protocols: list(text) })],
  /** `read` is the `end` of the last entry read. The window has one size for small writes and one for large ones. */
  "delivery/acknowledge": [
    DRAINS,
    takes({ gateway: text, firstUnread: text, read: integer, small: integer, large: integer }),
  ],
  "delivery/obstacle": [DRAINS, takes({ audience: text, isLarge: flag }, { memory })],
  "delivery/post-control": [DRAINS, post],
  "delivery/post-messages": [FILLS, post],
  "delivery/release-tokens": [DRAINS, takes({ client: text, tokens: list(text) })],
  /** Each receipt's id, with the report in JSON. The reaper's are empty. */
  "delivery/report": [DRAINS, takes({ gateway: text, reports: pairs })],
  "history/locate": [
    DRAINS,
    takes({ gateway: text, lookups: list(record({ request: text, protocol: text, group: text, after: text })) }),
  ],
  "history/read": [DRAINS, takes({ protocol: text, group: text, from: integer })],
  "lock/acquire": [DRAINS, takes({ name: text, owner: text, leaseMs: text })],
  "lock/release": [DRAINS, takes({ name: text, token: text })],
  "lock/renew": [DRAINS, takes({ name: text, token: text, leaseMs: text })],
  "parked/split": [DRAINS, takes({ protocol: text, connection: text, tail: recordToChange, pieces: parkedRecords })],
  "parked/unpark": [
    DRAINS,
    takes(
      { protocol: text, connection: text, records: list(recordToChange) },
      { job: record({ queue: text, payload: text }) },
    ),
  ],
  "queue/annotate": [DRAINS, takes({ batches: list(record({ queue: text, id: text, notes: pairs })) })],
  "queue/commit": [DRAINS, commit],
  "queue/enqueue": [FILLS, takes({ gateway: text, batches: list(batch) })],
  "queue/give-up": [DRAINS, takes({ queue: text, id: text, name: text, read: text, checkpoint: text })],
  "queue/hand-back": [DRAINS, takes({ lease, delayMs: number, progress: pairs })],
  "queue/renew": [DRAINS, takes({ leases: list(lease) })],
  "queue/suspect": [DRAINS, takes({ lease, thread: text }, { event: text })],
  "queue/take": [DRAINS, take],
  "recovery/audit": [
    DRAINS,
    takes({ gateway: text, serial: text, lastQueued: text, cursor: text, tasks: taskSignals, takesInventory: flag }),
  ],
  "recovery/enqueue-final-runs": [DRAINS, takes({ gateway: text, connections: list(text) }, { batch })],
  "recovery/heartbeat": [DRAINS, takes({ gateway: text, leaseMs: integer })],
  "recovery/leave": [DRAINS, takes({ gateway: text })],
  /** `intervalMs` is the least time between two checks of a queue. */
  "recovery/recover-expired": [
    DRAINS,
    takes(
      { queues: list(text), intervalMs: integer, gatewayLeaseMs: integer, mayEndLeases: flag, sweeps: flag },
      { actorOps: text },
    ),
  ],
  "recovery/remove-gateway": [DRAINS, takes({ gateway: text })],
  /** `lastSent` is the number of the last batch that was sent before it. */
  "recovery/restate": [FILLS, takes({ gateway: text, lastSent: integer, records: pairs, differences: pairs })],
  "recovery/sizes": [DRAINS, takes({ gateway: text, connections: list(text) })],
  "recovery/store-leftovers": [DRAINS, takes({ gateway: text, leftovers: pairs }, { memory })],
  /** The set of members has a life of its own, which is renewed only when that is due. */
  "status/announce": [DRAINS, takes({ id: text, lifeMs: text, setLifeMs: text, isSetDue: flag }, { summary: text })],
  "status/members": [READS, takes({})],
  "status/read": [READS, takes({})],
  /** A credit of 0 stops the task. */
  "tasks/signal": [DRAINS, takes({ signals: taskSignals })],
  "usage/read": [READS, takes({})],
  "users/forget": [DRAINS, takes({ gateway: text, cursor: text })],
  /** `read` is how far the gateway has read its stream. With `isComplete`, the directory then has all its users. */
  "users/update": [
    DRAINS,
    takes({ gateway: text, read: integer, present: list(text), absent: list(text), isComplete: flag }),
  ],
} as const;

export type ScriptName = keyof typeof SCRIPTS;
export type ArgumentsOf<Name extends ScriptName> = Parameters<(typeof SCRIPTS)[Name][1]["write"]>[0];
export type ScriptCall = { [Name in ScriptName]: [name: Name, args: ArgumentsOf<Name>] }[ScriptName];

/** A script's whole source, the name that Redis knows it by, and its parameters. */
export interface Script {
  lua: string;
  sha: string;
  parameters: Kind<ScriptCall[1]>;
}

export const SOURCES = new Map(
  Object.entries(SCRIPTS).map(([name, [firstLine, parameters]]): [string, Script] => {
    const lua = `${firstLine}\n${bundle(name, parameters.read("args", name), CONSTANTS)}`;
    return [name, { lua, sha: hash("sha1", lua), parameters }];
  }),
);
