import { FORMAT, NO_BYTES, Reader, Writer } from "../bytes.ts";

/** How an event has failed so far. All times in a record are on the broker's clock. */
export interface Retry {
  attempts: number;
  crashes: number;
  failingMs: number;
  /** When this was written, and how long it then was until the next attempt. */
  at: number;
  waitMs: number;
  /** The callback that failed, and the start of its error's message, for operators. */
  callback: string;
  error: string;
  /** The worker that it failed on. */
  failedBy?: string | undefined;
  /** It is due, and back in the inbox. */
  isResumed?: boolean;
  /** An operator has made its next failure the last. */
  isGivenUp?: boolean | undefined;
  /** A clearing is to park it, and waits with it for room in the parked store. */
  holdsUpClearing?: boolean;
  /** Present if it has not failed, but its own posts found no room. */
  room?: RoomWait | undefined;
}

/** What an attempt's posts need: so much in one protocol's share, or else an inbox that is not full. */
export interface RoomNeed {
  protocol: string;
  bytes: number;
  inbox?: string | undefined;
}

export interface RoomWait extends RoomNeed {
  /** The reserve that the posts may use. */
  hops: number;
  /** For how long it has seen a deadlock, and the count of moves that has stood still meanwhile. */
  deadlockMs: number;
  moves: number;
}

/** An actor's waiting posts are being parked or dropped, and not handled. */
export interface Clearing {
  fate: "park" | "drop";
  /** The error of those that are parked. */
  why: string;
  /** Later posts are not concerned. It is known once the first mark has come. */
  upTo?: number | undefined;
  /** The id of the mark that is on its way, if one is, and whether another must follow it. */
  mark: string | undefined;
  isUnfinished: boolean;
  /** How many it has parked or dropped. */
  count: number;
  /** Who is told of the count, as a client and the id of its request. */
  askers: [client: string, id: string][];
}

export interface Timer {
  dueAt: number;
  /** Random, so that each setting has a `frame.id` of its own. */
  tag: number;
  retry?: Retry | undefined;
}

/** A message that has been sent and is not yet settled. */
export interface Offer {
  id: string;
  /** Where it was last sent, and when. */
  connection: string;
  sentAt: number;
  timesSent: number;
  /** The size of the message. */
  bytes: number;
}

/** What a record says of a mailbox that is not empty. The messages themselves are stored beside it. */
export interface MailSummary {
  /** The number of the newest message. Those up to `cancelledUpTo` were there when the actor was deleted. */
  last: number;
  cancelledUpTo: number;
  /** Messages are offered in order, so each that waits is among the offers if its number is up to this. */
  offeredUpTo: number;
  /** No message expires before this. */
  expiresAt?: number | undefined;
  offers: Offer[];
}

/** All that is stored of an actor, but for its members, its inbox and its messages. */
export interface ActorRecord {
  /** How many messages a turn that concerns the mailbox is given. The broker reads this, and nothing else. */
  mailToLoad: number;
  /** In V8's serialization format; empty until a callback has read it. */
  state: Buffer;
  stateVersion: number;
  /** The state is no longer what `state()` made. */
  isTouched: boolean;
  deletedKeys: readonly string[];
  /** Made when it gains its first member, and 0 while it has none. */
  epoch: number;
  /** When it was last used, if it can expire now. Otherwise 0. */
  usedAt: number;
  /** When the broker will wake it, or `Infinity`. */
  wakeAt: number;
  timers: Map<string, Timer>;
  /** The sources whose first event waits for a retry. */
  held: Map<string, Retry>;
  mail: MailSummary | undefined;
  /** That of its last definition, for when no app has one any more. */
  ttlMs: number;
  clearing: Clearing | undefined;
  /** The connections that it had when it was erased, until they have closed. They get no more callbacks. */
  erased: readonly string[];
}

const NONE: readonly string[] = [];

const toJson = (value: object | undefined) => (value ? JSON.stringify(value) : "");
const fromJson = (text: string) => (text === "" ? undefined : JSON.parse(text));

function newActorRecord(): ActorRecord {
  return {
    mailToLoad: 0,
    state: NO_BYTES,
    stateVersion: 0,
    isTouched: false,
    deletedKeys: [],
    epoch: 0,
    usedAt: 0,
    wakeAt: Infinity,
    timers: new Map(),
    held: new Map(),
    mail: undefined,
    ttlMs: Infinity,
    clearing: undefined,
    erased: NONE,
  };
}

export function encodeActorRecord(record: ActorRecord): Buffer {
  const writer = new Writer().uint(FORMAT).uint32(record.mailToLoad);
  writer.bytes(record.state).uint(record.stateVersion).uint(Number(record.isTouched)).strings(record.deletedKeys);
  writer.float(record.epoch).float(record.usedAt).float(record.wakeAt).uint(record.timers.size);
  for (const [name, { dueAt, tag, retry }] of record.timers)
    writer.string(name).float(dueAt).uint(tag).string(toJson(retry));
  const held = record.held.size > 0 ? [...record.held] : undefined;
  writer.string(toJson(held)).string(toJson(record.mail));
  // The record ends early if the rest is unused.
  const isClearing = record.clearing !== undefined || record.erased.length > 0;
  if (isClearing || record.ttlMs !== Infinity) writer.float(record.ttlMs);
  if (isClearing) writer.string(toJson(record.clearing)).strings(record.erased);
  return writer.finish();
}

/** Empty bytes are the record of an actor that is not stored. */
export function decodeActorRecord(blob: Buffer): ActorRecord {
  if (blob.length === 0) return newActorRecord();
  const reader = new Reader(blob).format();
  return {
    mailToLoad: reader.uint32(),
    state: reader.bytes(),
    stateVersion: reader.uint(),
    isTouched: reader.uint() === 1,
    deletedKeys: reader.strings(),
    epoch: reader.float(),
    usedAt: reader.float(),
    wakeAt: reader.float(),
    timers: readTimers(reader),
    held: new Map(fromJson(reader.string())),
    mail: fromJson(reader.string()),
    ttlMs: reader.isDone ? Infinity : reader.float(),
    clearing: reader.isDone ? undefined : fromJson(reader.string()),
    erased: reader.isDone ? NONE : reader.strings(),
  };
}

function readTimers(reader: Reader): ActorRecord["timers"] {
  const timers: ActorRecord["timers"] = new Map();
  for (let left = reader.uint(); left > 0; left--) {
    timers.set(reader.string(), { dueAt: reader.float(), tag: reader.uint(), retry: fromJson(reader.string()) });
  }
  return timers;
}

export function mailToLoad(record: Buffer): number {
  return record.length === 0 ? 0 : new Reader(record).format().uint32();
}

/** A message as a mailbox keeps it: a byte that says whether it is text, and what the codec made of it. */
export function encodeMail(encoded: string | Uint8Array): Buffer {
  return Buffer.concat([Buffer.of(Number(typeof encoded === "string")), Buffer.from(encoded)]);
}

export function decodeMail(blob: Buffer): string | Buffer {
  return blob[0] === 1 ? blob.toString("utf8", 1) : blob.subarray(1);
}
