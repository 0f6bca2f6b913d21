// How the two messages of every job cross between real threads. Node's clone takes time for each key and each buffer,
// and copies all the memory that a view belongs to. So usual values are left out, and a few bytes travel as text.
import { type Commit, type ConnectionBlob, type Home, type JobData, NO_NOTES, type Usage } from "@halfsync/broker";
import { asBuffer, LEVEL, NO_BYTES, NO_REMOTE_EFFECTS } from "@halfsync/wire";
import {
  type CommitCounts,
  type Deferred,
  emptyCounts,
  type FromCallbacks,
  type ToCallbacks,
} from "./thread-messages.ts";

const TEXT_BYTES = 2 ** 12;

const USUAL_JOB = {
  payload: NO_BYTES,
  progress: [],
  stalls: 0,
  suspects: [],
  notes: NO_NOTES,
  isReplay: false,
  isBacklog: false,
  level: LEVEL,
  clockOffsetMs: 0,
  delayedMs: 0,
} satisfies Omit<JobData, "queue">;

const USUAL_COMMIT = {
  isLast: true,
  isLarge: false,
  progress: [],
  batch: 0,
  homes: [],
  remote: NO_REMOTE_EFFECTS,
  answers: [],
  parked: [],
  growth: [],
} satisfies Commit;

const USUAL_COUNTS = emptyCounts();

type Bytes = string | Uint8Array;
type PackedJob = [job: number, data: Partial<JobData>, payload: Bytes, usage: Usage | undefined];
type PackedHome = [gateway: string, records: ConnectionBlob[] | undefined, stateBytes: number, ...entries: Bytes[]];
type PackedCommit = [
  job: number,
  protocol: string,
  commit: Partial<Commit>,
  counts: Partial<CommitCounts>,
  deferred: Deferred[] | undefined,
  ...homes: PackedHome[],
];
type PackedTurn = [caughtUp: number, begun: number, runs: Record<string, number>, ...commits: PackedCommit[]];

export type PackedToCallbacks = ToCallbacks | PackedJob;
export type PackedFromCallbacks = FromCallbacks | PackedTurn;

/** Each of these adds to `moved` the buffers that `postMessage` should move. */
export function packToCallbacks(message: ToCallbacks, moved: ArrayBuffer[]): PackedToCallbacks {
  if (message.type !== "job") return message;
  const { job, data, usage } = message;
  return [job, unusual(data, USUAL_JOB, "payload"), packBytes(data.payload, false, moved), usage];
}

export function packFromCallbacks(message: FromCallbacks, moved: ArrayBuffer[]): PackedFromCallbacks {
  if (message.type !== "turn") return message;
  const turn: PackedTurn = [message.caughtUp, message.begun, message.runs];
  for (const { job, protocol, commit, counts, deferred } of message.commits) {
    const rest = unusual(commit, USUAL_COMMIT, "homes");
    const packed: PackedCommit = [job, protocol, rest, unusual(counts, USUAL_COUNTS), deferred];
    for (const home of commit.homes) packed.push(packHome(home, moved));
    turn.push(packed);
  }
  return turn;
}

export function unpackToCallbacks(message: PackedToCallbacks): ToCallbacks {
  if (!Array.isArray(message)) return message;
  const [job, data, payload, usage] = message;
  return { type: "job", job, data: { ...USUAL_JOB, queue: "", ...data, payload: unpackBytes(payload) }, usage };
}

export function unpackFromCallbacks(message: PackedFromCallbacks): FromCallbacks {
  if (!Array.isArray(message)) return message;
  const [caughtUp, begun, runs, ...packed] = message;
  const commits = packed.map(([job, protocol, commit, counts, deferred, ...homes]) => ({
    job,
    protocol,
    commit: { ...USUAL_COMMIT, ...commit, homes: homes.map(unpackHome) },
    counts: { ...USUAL_COUNTS, ...counts },
    deferred,
  }));
  return { type: "turn", commits, caughtUp, begun, runs };
}

function packHome({ gateway, records, stateBytes, entries }: Home, moved: ArrayBuffer[]): PackedHome {
  const packed: PackedHome = [gateway, records.length > 0 ? records : undefined, stateBytes];
  for (const entry of entries) packed.push(packBytes(entry, true, moved));
  return packed;
}

function unpackHome([gateway, records = [], stateBytes, ...entries]: PackedHome): Home {
  return { gateway, records, stateBytes, entries: entries.map(unpackBytes) };
}

/** The fields that differ from the usual ones, but for the one that travels apart. */
function unusual<T extends object>(fields: T, usual: Partial<T>, apart?: keyof T): Partial<T> {
  const kept: Partial<T> = {};
  for (const name in fields) {
    const value = fields[name];
    if (value === usual[name] || name === apart) continue;
    if (!(Array.isArray(value) && value.length === 0 && name in usual)) kept[name] = value;
  }
  return kept;
}

/** Bytes that the sender `isDoneWith` are moved if they have their buffer to themselves. Others are copied once. */
function packBytes(bytes: Uint8Array, isDoneWith: boolean, moved: ArrayBuffer[]): Bytes {
  if (bytes.length < TEXT_BYTES) return asBuffer(bytes).toString("latin1");
  const own = isDoneWith && bytes.length === bytes.buffer.byteLength ? bytes : new Uint8Array(bytes);
  moved.push(own.buffer as ArrayBuffer);
  return own;
}

function unpackBytes(bytes: Bytes): Uint8Array {
  return typeof bytes === "string" ? Buffer.from(bytes, "latin1") : bytes;
}
