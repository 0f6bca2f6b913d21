import { DEFAULT_MODE, type TlsInfo, type Transport } from "@halfsync/app";
import { FORMAT, NO_BYTES, Reader, Writer } from "./bytes.ts";
import type { SessionTasks } from "./tasks.ts";
import { TRANSPORTS } from "./transports.ts";

/** What a gateway knows of the other end of a connection. */
export interface Peer {
  address: string;
  port: number;
  tls?: TlsInfo;
  /** Whether `conn.startTls()` would work. */
  canStartTls?: boolean;
}

/**
 * How far a connection's callbacks have come. The position of each is its stored form.
 * Frames are discarded once it is `closing` by its own wish, and parked once it has `failed`.
 */
const PHASES = ["new", "open", "closing", "failed", "refused", "closed"] as const;
/** The bits that say which optional fields follow. */
const HAS = { deletedKeys: 1, waitsFor: 2, attachment: 4, tasks: 8, lateBytes: 16 };
const TRANSPORT_NAMES = Object.keys(TRANSPORTS);

/** All that a worker must know of a connection. It travels with each run, so the hot path reads nothing from Redis. */
export interface Session {
  phase: (typeof PHASES)[number];
  transport: Transport;
  mode: string;
  /** How often a switch of mode, or to TLS, has voided the frames that were split ahead. */
  cuts: number;
  /** Empty until the connection is bound. */
  user: string;
  /** Whether it has evicted that user's other connections. */
  isExclusive: boolean;
  /** A {@link Peer} in JSON, which is parsed only if a callback asks. */
  peer: string;
  /** In V8's serialization format; empty for `undefined`. */
  state: Buffer;
  /** The number of the first event behind the last of the `cuts`. */
  cutAt?: number;
  /** The frame before that cut ended with half a terminator, such as the CR of a CRLF. Any of these would be its rest. */
  lateBytes?: Buffer | undefined;
  /** The connection has `failed` on a frame that cannot be decoded. */
  isUndecodable?: boolean;
  /** The keys of `state()` that the app has deleted, and that must not come back as defaults. */
  deletedKeys?: readonly string[];
  /** A full inbox or mailbox that it has added to. Its next frame waits until that has room. */
  waitsFor?: string;
  attachment?: Attachment | undefined;
  tasks?: SessionTasks;
}

/** A connection's tie to an actor. */
export interface Attachment {
  actor: string;
  /** The `receivedAt` of the event that attached it. */
  at: number;
  isExclusive: boolean;
  /** The actor's epoch when `onAttach` ran, or 0 before that. If they differ, Redis has forgotten the attachment. */
  epoch: number;
}

export function newSession(transport: Transport, peer: Peer): Session {
  return {
    phase: "new",
    transport,
    mode: DEFAULT_MODE,
    cuts: 0,
    user: "",
    isExclusive: false,
    peer: JSON.stringify(peer),
    state: NO_BYTES,
  };
}

/** Whether the connection has had its open, has attached or has started a task, and is still owed its close. Only such sessions are stored. */
export function isOwedClose({ phase, attachment, tasks }: Session): boolean {
  if (phase === "new") return attachment !== undefined || tasks !== undefined;
  return phase === "open" || phase === "closing" || phase === "failed";
}

export function encodeSession(session: Session): Buffer {
  const { cutAt = 0, isUndecodable = false, deletedKeys = [], waitsFor = "", attachment, tasks, lateBytes } = session;
  const writer = new Writer()
    .uint(PHASES.indexOf(session.phase))
    .uint(TRANSPORT_NAMES.indexOf(session.transport))
    .string(session.mode === DEFAULT_MODE ? "" : session.mode)
    .uint(session.cuts)
    .string(session.user)
    .uint(Number(session.isExclusive))
    .string(session.peer)
    .bytes(session.state);
  const present =
    (deletedKeys.length > 0 ? HAS.deletedKeys : 0) |
    (waitsFor ? HAS.waitsFor : 0) |
    (attachment ? HAS.attachment : 0) |
    (tasks ? HAS.tasks : 0) |
    (lateBytes ? HAS.lateBytes : 0);
  if (cutAt > 0 || isUndecodable || present > 0) writer.uint(cutAt).uint(Number(isUndecodable)).uint(present);
  if (present & HAS.deletedKeys) writer.strings(deletedKeys);
  if (waitsFor) writer.string(waitsFor);
  if (tasks) writer.string(JSON.stringify(tasks));
  if (lateBytes) writer.bytes(lateBytes);
  if (attachment) {
    writer.string(attachment.actor).float(attachment.at).uint(Number(attachment.isExclusive)).float(attachment.epoch);
  }
  return writer.finish();
}

export function decodeSession(blob: Buffer): Session {
  const reader = new Reader(blob);
  const session: Session = {
    phase: PHASES[reader.uint()] as Session["phase"],
    transport: TRANSPORT_NAMES[reader.uint()] as Transport,
    mode: reader.string() || DEFAULT_MODE,
    cuts: reader.uint(),
    user: reader.string(),
    isExclusive: reader.uint() === 1,
    peer: reader.string(),
    state: reader.bytes(),
  };
  if (reader.isDone) return session;
  session.cutAt = reader.uint();
  session.isUndecodable = reader.uint() === 1;
  const present = reader.uint();
  if (present & HAS.deletedKeys) session.deletedKeys = reader.strings();
  if (present & HAS.waitsFor) session.waitsFor = reader.string();
  if (present & HAS.tasks) session.tasks = JSON.parse(reader.string());
  if (present & HAS.lateBytes) session.lateBytes = reader.bytes();
  if (!(present & HAS.attachment)) return session;
  session.attachment = {
    actor: reader.string(),
    at: reader.float(),
    isExclusive: reader.uint() === 1,
    epoch: reader.float(),
  };
  return session;
}

/** A session as it is stored for the reaper, which has no run to tell it the protocol. */
export function encodeRecord(protocol: string, session: Uint8Array): Buffer {
  return new Writer().uint(FORMAT).string(protocol).bytes(session).finish();
}

export function decodeRecord(blob: Buffer): { protocol: string; session: Buffer } {
  const reader = new Reader(blob).format();
  return { protocol: reader.string(), session: reader.bytes() };
}

const DIRECTORY_ENTRY_BYTES = 64;

/**
 * What a stored session counts for besides its own bytes. The directory has a user's name twice for each gateway. That is
 * counted for each connection, which is never too little.
 */
export function directoryBytesOf({ user }: Pick<Session, "user">): number {
  return user === "" ? 0 : 2 * (DIRECTORY_ENTRY_BYTES + Buffer.byteLength(user));
}

/** What a session of this size counts for in the share for state. */
export function stateBytesOf(session: Session, bytes: number): number {
  return isOwedClose(session) ? bytes + directoryBytesOf(session) : 0;
}
