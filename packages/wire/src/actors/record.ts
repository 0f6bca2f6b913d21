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
  /** The sources whose first event waits for a retry. One that `isResumed` is back in the inbox. */
  held: Map<string, Retry & { isResumed?: boolean }>;
  mail: MailSummary | undefined;
}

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
  };
}

export function encodeActorRecord(record: ActorRecord): Buffer {
  const writer = new Writer().uint(FORMAT).uint32(record.mailToLoad);
  writer.bytes(record.state).uint(record.stateVersion).uint(Number(record.isTouched)).strings(record.deletedKeys);
  writer.float(record.epoch).float(record.usedAt).float(record.wakeAt).uint(record.timers.size);
  for (const [name, { dueAt, tag, retry }] of record.timers)
    writer.string(name).float(dueAt).uint(tag).string(toJson(retry));
  const held = record.held.size > 0 ? [...record.held] : undefined;
  return writer.string(toJson(held)).string(toJson(record.mail)).finish();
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
