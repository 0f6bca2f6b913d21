import type { Actor, ActorDefinition } from "@halfsync/app";
import {
  type ActorEvent,
  type ActorOp,
  type ActorRecord,
  type Answer,
  actorId,
  decodeActorRecord,
  encodeActorRecord,
  encodeAnswer,
  MAIL_BYTES,
  MAILBOX_SOURCE,
  NO_BYTES,
  type Retry,
  RUN_SOURCE,
  sourceItem,
  type TurnInput,
} from "@halfsync/wire";
import type { Attempt } from "../attempts/attempt.ts";
import type { Serials } from "../attempts/serials.ts";
import type { Sender } from "../conn/recipients.ts";
import type { HeldActor, Listing } from "../events/held-actor.ts";
import { type Borrower, type Ledger, NO_OVERDRAFT, type Overdraft } from "../shares/ledger.ts";
import { StateAccount } from "../shares/state-account.ts";
import { ActorState } from "./actor-state.ts";
import { type ActorChange, AttemptActor, type ViewedActor } from "./attempt-actor.ts";
import { Mailbox } from "./mailbox.ts";
import { Members } from "./members.ts";
import { isStandIn } from "./stand-in.ts";
import { randomTag, Timers } from "./timers.ts";

/** What the broker takes for a record besides its bytes: its entry, and that of its wake. */
const RECORD_BYTES = 256;
const FIELDS_BYTES = 48;

/** What the actors of one job have in common. */
export interface ActorTools {
  readonly protocolName: string;
  readonly definition: ActorDefinition;
  readonly ledger: Ledger;
  readonly serials: Serials;
  /** The broker's time. */
  now(): number;
}

/** The source under which a connection's run is held. */
export const runSource = (connection: string) => RUN_SOURCE + connection;

/** It throws if the value cannot be encoded. */
export function replyOp(
  { client, id: token }: Pick<ActorEvent, "client" | "id">,
  outcome: Pick<Answer, "value" | "error">,
): ActorOp | undefined {
  if (client === "") return undefined;
  return ["reply", client, encodeAnswer({ token, connection: "", user: undefined, ...outcome })];
}

/** An actor during one turn: what it stores, and what each attempt changes of that. */
export class OpenActor implements HeldActor, ViewedActor {
  readonly name: string;
  readonly tools: ActorTools;
  readonly record: ActorRecord;
  readonly members: Members;
  readonly timers: Timers;
  /** What the turn has done to the broker's storage so far. */
  readonly ops: ActorOp[] = [];
  /** The size of the messages that it has added to the mailbox. */
  mailBytes = 0;
  /** A post that had waited for room has been handled. */
  hasMoved = false;
  readonly #input: TurnInput;
  readonly #account: StateAccount;
  /** Its stored size without state and timers, which are all that an attempt changes of the record's size. */
  readonly #fixedBytes: number;
  readonly #wasRetrying: boolean;
  readonly #wasStalled: boolean;
  /** Whose attempt is being checked. */
  #borrower = NO_OVERDRAFT;
  #state: ActorState;
  #mailbox: Mailbox | undefined;
  /** What the attempt under way has asked for, and its fresh state if it has deleted the actor. */
  #staged: ActorChange[] = [];
  #stateAfterDelete: ActorState | undefined;
  #wasHandingOver: boolean | undefined;
  #isUsed = false;
  #erased: Set<string> | undefined;

  constructor(tools: ActorTools, input: TurnInput) {
    this.name = input.name;
    this.tools = tools;
    this.record = decodeActorRecord(input.record);
    this.members = new Members(input.members);
    this.timers = new Timers(this.record.timers);
    this.#input = input;
    this.#account = new StateAccount(tools.ledger, tools.protocolName, this.#sizeOf(input.record), this);
    this.#fixedBytes =
      RECORD_BYTES +
      this.name.length +
      (input.record.length || FIELDS_BYTES) -
      this.record.state.length -
      this.timers.bytes;
    this.#wasRetrying = this.#isRetrying;
    this.#wasStalled = this.#isStalled;
    this.#state = new ActorState(this, this.record, tools.definition);
  }

  get id(): string {
    return actorId(this.tools.protocolName, this.name);
  }

  get epoch(): number {
    return this.record.epoch;
  }

  get state(): ActorState {
    return this.#stateAfterDelete ?? this.#state;
  }

  get mailbox(): Mailbox {
    this.#mailbox ??= new Mailbox(this.record, this.tools.definition, this.#input.mail, this.ops, this.tools.serials);
    return this.#mailbox;
  }

  get hasMail(): boolean {
    return this.record.mail !== undefined;
  }

  /** A close frees nothing of the actor's, so an overdraft here is always bounded. */
  get overdraft(): Overdraft {
    return this.#borrower.overdraft === "none" ? "none" : "bounded";
  }

  /** Whether a post or a connection's run waits for its retry. A settlement is the actor's own doing, and does not count. */
  get hasHeldInput(): boolean {
    return this.record.held.keys().some((source) => source !== MAILBOX_SOURCE);
  }

  beginAttempt(): void {
    this.#state.assertReadable();
    this.#isUsed = true;
  }

  view(sender: Sender, attempt: Attempt, listing?: Listing): Actor {
    return new AttemptActor(this, sender, attempt, listing);
  }

  stage(change: ActorChange): void {
    this.#staged.push(change);
    if (change.kind === "delete")
      this.#stateAfterDelete = new ActorState(this, this.record, this.tools.definition, true);
  }

  check(borrower: Borrower): number {
    this.#borrower = borrower;
    const { state } = this;
    const walk = state.open.stage();
    const staged = this.#staged;
    if (!walk && staged.length === 0) return 0;
    const timerBytes = this.timers.bytesAfter(staged);
    this.#checkMail();
    const others = this.#fixedBytes + timerBytes;
    // An attempt that only reads must not fail for lack of room, even if it is the first to read.
    const unchanged = this.#account.isEmpty && timerBytes === 0 ? 0 : others + state.storedBytes;
    const measure = () => {
      const bytes = walk && state.open.encodeStaged();
      return !bytes || state.isInitial(bytes) ? unchanged : others + bytes.length;
    };
    const least = walk && state.wasTouched ? others + walk.leastBytes : 0;
    return this.#account.check(least, others + (walk?.bytes ?? state.storedBytes), measure);
  }

  keep(growth: number): void {
    this.#account.grow(growth);
    this.#state = this.state;
    this.#state.open.keep();
    this.#stateAfterDelete = undefined;
    if (this.#staged.length === 0) return;
    for (const change of this.#staged) this.#apply(change);
    this.#staged = [];
  }

  discard(): void {
    this.#state.open.discard();
    this.#stateAfterDelete = undefined;
    this.#staged = [];
  }

  /** Puts a source that is held back in the inbox. */
  resume(source: string, held: Retry): void {
    if (!held.isResumed) this.ops.push(["push", "", sourceItem(source)]);
    held.isResumed = true;
  }

  /** When the broker's clock has been set back, a wait seems not to have begun. It begins again now. */
  restartFutureWaits(): void {
    const { held, timers } = this.record;
    const now = this.tools.now();
    for (const retry of held.values()) retry.at = Math.min(retry.at, now);
    for (const { retry } of timers.values()) if (retry) retry.at = Math.min(retry.at, now);
  }

  /** Answers the caller outside that waits for an event, if one does. */
  reply(event: Pick<ActorEvent, "client" | "id">, outcome: Pick<Answer, "value" | "error">): void {
    const op = replyOp(event, outcome);
    if (op) this.ops.push(op);
  }

  /** Deletes it, and has its connections end with no further callback. Closing them is the eraser's business. */
  erase(): void {
    const { record, members } = this;
    this.stage({ kind: "delete" });
    this.keep(this.check(NO_OVERDRAFT));
    record.erased = members.ids;
    this.#erased = undefined;
    for (const connection of record.erased) members.markLeaving(connection);
    for (const [source, held] of record.held) this.resume(source, held);
  }

  wasErasedWith(connection: string): boolean {
    if (this.record.erased.length === 0) return false;
    this.#erased ??= new Set(this.record.erased);
    return this.#erased.has(connection);
  }

  /** See `Members.admit`. */
  admit(...login: Parameters<Members["admit"]>): ReturnType<Members["admit"]> {
    this.#wasHandingOver ??= this.members.isHandingOver;
    this.record.epoch ||= randomTag();
    return this.members.admit(...login);
  }

  onJoined(connection: string): boolean {
    return this.members.join(connection);
  }

  isLeaving(connection: string): boolean {
    return this.members.isLeaving(connection);
  }

  onLeaving(connection: string): void {
    this.members.markLeaving(connection);
  }

  onClosed(connection: string): void {
    this.#wasHandingOver ??= this.members.isHandingOver;
    const next = this.members.remove(connection);
    if (next !== undefined) this.ops.push(["push", "", sourceItem(runSource(next))]);
    if (this.members.isEmpty) Object.assign(this.record, { epoch: 0, erased: [] });
  }

  /** Ends the turn, and adds the ops that store what has changed. `send` offers a message. Returns by how much it grows. */
  finish(send: (connection: string, blob: Buffer) => void): number {
    const { record, members, ops } = this;
    const { definition } = this.tools;
    const now = this.tools.now();
    this.#state.saveTo(record);
    let wakeAt = this.timers.nextAt;
    for (const held of record.held.values()) if (!held.isResumed) wakeAt = Math.min(wakeAt, held.at + held.waitMs);
    if (record.mail) {
      const id = isStandIn(definition) ? undefined : members.newest;
      wakeAt = Math.min(
        wakeAt,
        this.mailbox.finish(now, { id, isNew: members.hasChanged }, (blob) => send(id as string, blob)),
      );
    }

    const isInUse = record.timers.size + record.held.size > 0 || this.hasMail || record.clearing || !members.isEmpty;
    if (!isStandIn(definition)) record.ttlMs = definition.ttlMs ?? Infinity;
    const { ttlMs } = record;
    if (ttlMs === Infinity || isInUse) record.usedAt = 0;
    else if (this.#isUsed || record.usedAt === 0) record.usedAt = now;
    const expiresAt = isInUse ? Infinity : record.isTouched ? record.usedAt + ttlMs : now;
    const isStored = expiresAt > now;
    this.#schedule(isStored ? Math.min(wakeAt, expiresAt) : Infinity);
    this.#updateLists(now);

    const bytes = isStored ? encodeActorRecord(record) : NO_BYTES;
    const growth = this.#account.noteStored(this.#sizeOf(bytes));
    if (!bytes.equals(this.#input.record)) ops.push(["store", "records", bytes, growth]);
    if (members.hasChanged) {
      const encoded = members.encode();
      ops.push(["store", "members", encoded, encoded.length - members.stored.length]);
    }
    return growth + this.mailBytes;
  }

  /** A wake that comes too early costs one turn, so a timer that is set later and later costs no write. */
  #schedule(at: number): void {
    const { record } = this;
    if (at < record.wakeAt || (at === Infinity && record.wakeAt !== Infinity)) {
      record.wakeAt = at;
      this.ops.push(["wake", "", "", at]);
    }
  }

  #updateLists(now: number): void {
    const isRetrying = this.#isRetrying;
    if (isRetrying !== this.#wasRetrying) this.ops.push(["list", "retrying", "", isRetrying ? now : Infinity]);
    const isStalled = this.#isStalled;
    if (isStalled || this.#wasStalled) this.ops.push(["stall", "", "", Number(isStalled), Number(this.hasMoved)]);
    const was = this.#wasHandingOver;
    if (was !== undefined && was !== this.members.isHandingOver)
      this.ops.push(["list", "handing-over", "", was ? Infinity : now]);
  }

  get #isRetrying(): boolean {
    return this.record.held.size > 0 || this.timers.isRetrying;
  }

  get #isStalled(): boolean {
    const { held } = this.record;
    return held.size > 0 && held.values().some(({ room }) => room !== undefined);
  }

  #sizeOf(record: Buffer): number {
    return record.length === 0 ? 0 : RECORD_BYTES + this.name.length + record.length;
  }

  /** A delivery that was accepted from elsewhere frees as much as it adds, and always passes. */
  #checkMail(): void {
    const { ledger, protocolName } = this.tools;
    let bytes = 0;
    for (const change of this.#staged) {
      if (change.kind !== "deliver" || change.wasAccepted) continue;
      ledger.checkActorPart(`mailbox:${this.id}`, this);
      bytes += MAIL_BYTES + change.blob.length;
    }
    if (bytes > 0) ledger.checkMail(protocolName, bytes, this);
  }

  #apply(change: ActorChange): void {
    switch (change.kind) {
      case "setTimer":
        return this.timers.set(change.name, change.dueAt);
      case "clearTimer":
        return this.timers.clear(change.name);
      case "deliver":
        this.mailBytes += MAIL_BYTES + change.blob.length;
        this.tools.ledger.add("state", this.tools.protocolName, MAIL_BYTES + change.blob.length);
        return this.mailbox.add(change.id, change.blob, change.expiresAt);
      case "settle":
        return this.mailbox.settle(change.id, change.outcome);
      case "delete":
        this.timers.clearAll();
        return this.mailbox.clear();
    }
  }
}
