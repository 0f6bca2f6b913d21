import type { UpgradeVerdict } from "@halfsync/app";
import type { Address } from "./address.ts";
import { FORMAT, NO_BYTES, Reader, Writer } from "./bytes.ts";
import type { HistoryRule, ResumePoint } from "./history.ts";
import { parseConnectionId } from "./ids.ts";
import type { Inquiry } from "./inquiry.ts";
import { type EncodedMessages, type MessagesBuilder, readMessages } from "./messages.ts";
import type { TaskEnd } from "./tasks.ts";

/** An exclusive login. Logins are ordered by when they were read, whichever commits first. */
export interface Login {
  /** The `receivedAt` of the event that logged in. */
  at: number;
  connection: string;
}

/** Negative if the first login is the earlier one. */
export function compareLogins(a: Login, b: Login): number {
  if (a.at !== b.at) return a.at - b.at;
  const [first, second] = [parseConnectionId(a.connection), parseConnectionId(b.connection)];
  return first.gateway.localeCompare(second.gateway) || first.number - second.number;
}

/** What a callback asks of its own connection. */
export type OwnEffect<P = EncodedMessages> =
  | { op: "write"; messages: P }
  | { op: "close"; reason: "server" | "error"; code?: number | undefined; text?: string | undefined }
  | { op: "join"; group: string; from?: ResumePoint | undefined }
  | { op: "leave"; group: string }
  /** `onGap` has run, so the live messages may follow. */
  | { op: "endGap" }
  | { op: "startTask"; name: string; number: number }
  | { op: "cancelTask"; name: string }
  | { op: "taskEndHandled"; number: number }
  /** `sent` is the credit that the task has used so far. */
  | { op: "output"; name: string; number: number; sent: number; messages: P }
  | ({ op: "endTask" } & TaskEnd)
  | { op: "bind"; user: string; protocol?: string; at?: number; isExclusive?: true | undefined }
  /** From now on its runs go to the actor's inbox. */
  | { op: "route"; actor: string }
  /** From now on the target `{ actor }` reaches it. */
  | { op: "attach"; actor: string }
  | { op: "switchMode"; mode: string }
  | { op: "startTls" }
  | { op: "giveUp" }
  /** The broker has lost the base of its patch, so the run must come again with the whole session. */
  | { op: "resendSession" }
  | { op: "setTimer"; name: string; ms: number }
  | { op: "clearTimer"; name: string }
  | { op: "upgrade"; verdict: UpgradeVerdict };

/** What a callback, or a client outside, asks of any connections. With a `receipt`, each gateway concerned reports. */
export type AddressedEffect<P = EncodedMessages> =
  | { op: "send"; to: Address; receipt?: string | undefined; history?: HistoryRule | undefined; messages: P }
  | { op: "kick"; to: Address; reason: "server" | "replaced"; login?: Login | undefined }
  | { op: "cancelTasks"; to: Address; name: string }
  | Inquiry;

export type Effect<P = EncodedMessages> = OwnEffect<P> | AddressedEffect<P>;

/** What one commit says of one run. */
export interface RunReport<P = EncodedMessages> {
  /** The connection's number, or 0 if there is none on the receiving gateway. */
  connection: number;
  /** The number of the first event that is still not handled. */
  reached: number;
  /** The worker is done with the run. Events from `reached` on, if any, are the gateway's again. */
  isFinished: boolean;
  /** Empty if it has not changed. It may be a patch if the run came with one. */
  session: Buffer;
  effects: Effect<P>[];
}

/** What one commit hands to one gateway. */
export interface Entry<P = EncodedMessages> {
  /** The number of the gateway's batch that this reports on, or 0. */
  batch: number;
  /** How long the callback thread was busy, and for how many units of work: the gateway sizes batches by it. */
  busyMs: number;
  units: number;
  runs: RunReport<P>[];
}

/** An entry that reports on no run. */
export function encodeAddressed(effects: Effect<MessagesBuilder>[]): Buffer {
  return encodeEntry({ batch: 0, busyMs: 0, units: 0, runs: [reportOfNoRun(effects)] });
}

/** The size of all that comes before the first report, in an entry that reports on no run. */
export const ENTRY_HEAD_BYTES = 11;

/** As `encodeAddressed`, with each effect a piece of its own. The head and any of the pieces make an entry too. */
export function encodePieces(effects: Effect<MessagesBuilder>[]): { entry: Buffer; ends: number[] } {
  const writer = startEntry({ batch: 0, busyMs: 0, units: 0 });
  const ends = effects.map((effect) => writeReport(writer, reportOfNoRun([effect])).length);
  return { entry: writer.finish(), ends };
}

/** A report of effects that belong to no connection's run. */
export function reportOfNoRun(effects: Effect<MessagesBuilder>[]): RunReport<MessagesBuilder> {
  return { connection: 0, reached: 0, isFinished: false, session: NO_BYTES, effects };
}

export function encodeEntry(entry: Entry<MessagesBuilder>): Buffer {
  const writer = startEntry(entry);
  for (const report of entry.runs) writeReport(writer, report);
  return writer.finish();
}

function startEntry({ batch, busyMs, units }: Omit<Entry, "runs">): Writer {
  return new Writer().uint(FORMAT).uint(batch).float(busyMs).uint(units);
}

/** Each effect is its fields in JSON, then its messages if it has any. A `write`, the hot one, has an empty string for JSON. */
function writeReport(writer: Writer, report: RunReport<MessagesBuilder>): Writer {
  const { connection, reached, isFinished, session, effects } = report;
  writer.uint(connection).uint(reached).uint(Number(isFinished)).bytes(session).uint(effects.length);
  for (const effect of effects) {
    writer.string(fieldsOf(effect));
    if ("messages" in effect) effect.messages.writeTo(writer);
  }
  return writer;
}

function fieldsOf(effect: Effect<MessagesBuilder>): string {
  if (effect.op === "write") return "";
  if (effect.op === "output") return JSON.stringify({ ...effect, messages: undefined, ids: effect.messages.ids });
  if (effect.op !== "send") return JSON.stringify(effect);
  const { op, to, receipt, history, messages } = effect;
  return JSON.stringify({ op, to, receipt, history, ids: messages.ids });
}

export function decodeEntry(blob: Buffer): Entry {
  const reader = new Reader(blob).format();
  const entry: Entry = { batch: reader.uint(), busyMs: reader.float(), units: reader.uint(), runs: [] };
  while (!reader.isDone) {
    const run: RunReport = {
      connection: reader.uint(),
      reached: reader.uint(),
      isFinished: reader.uint() === 1,
      session: reader.bytes(),
      effects: [],
    };
    for (let left = reader.uint(); left > 0; left--) run.effects.push(readEffect(reader));
    entry.runs.push(run);
  }
  return entry;
}

function readEffect(reader: Reader): Effect {
  const fields = reader.string();
  if (fields === "") return { op: "write", messages: readMessages(reader) };
  const { ids, ...rest } = JSON.parse(fields);
  const effect: Effect = rest;
  if (effect.op !== "send" && effect.op !== "output") return effect;
  effect.messages = readMessages(reader);
  if (ids) effect.messages.ids = ids;
  if (effect.op === "send" && effect.history) effect.messages.keptIn = effect.to.groups;
  return effect;
}
