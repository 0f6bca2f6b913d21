import type { Frame, Mode, Protocol, UpgradeVerdict } from "@halfsync/app";
import { actorFullError } from "@halfsync/broker";
import {
  type EventKind,
  type MessagesBuilder,
  NO_BYTES,
  type RunReport,
  type Session,
  scopedName,
  TRANSPORTS,
  type Trace,
  traceOfSegment,
} from "@halfsync/wire";
import type { Attempt } from "../attempts/attempt.ts";
import type { CommitDraft, EventHandler, Wait } from "../attempts/event-handler.ts";
import { AttemptConn } from "../conn/conn.ts";
import { codeOf, logFailure } from "../recovery/failure.ts";
import { initialState } from "../state/defaults.ts";
import { opsToMove } from "./attachment.ts";
import type { Bulk } from "./bulk.ts";
import { ConnectionParking } from "./connection-parking.ts";
import { callLifecycle, lifecycleName } from "./lifecycle.ts";
import { OpenConnection } from "./open-connection.ts";
import { type GivenUp, type Plan, planFor } from "./plan.ts";

/** A connection's events: which callback each one calls, and what its success or failure does to the connection. */
export class ConnectionEvents extends OpenConnection implements EventHandler<Plan> {
  /** The error that the current event was given up for, while `onError` deals with it. */
  #failure: Error | undefined;
  #parking: ConnectionParking | undefined;
  #handled = 0;

  get policy(): Protocol {
    return this.protocol;
  }

  get callbackName(): string {
    const { kind } = this.position;
    if (this.#failure) return "onError";
    return kind !== "frame" ? lifecycleName(kind) : this.isBulk ? "onFrames" : "onFrame";
  }

  get isTraced(): boolean {
    const { kind } = this.position;
    return kind === "frame" || this.protocol[lifecycleName(kind)] !== undefined;
  }

  get trace(): Trace {
    const { carriesMessages } = TRANSPORTS[this.session.fields.transport];
    return carriesMessages ? traceOfSegment(this.position.cursor.segment) : "";
  }

  get isInOnError(): boolean {
    return this.#failure !== undefined;
  }

  get isBulk(): boolean {
    return this.position.bulk !== undefined && this.position.kind === "frame";
  }

  get unreportedBytes(): number {
    return this.effects.bytes + this.session.unreportedBytes + (this.#parking?.bytes ?? 0) + (this.tasks?.bytes ?? 0);
  }

  get freesState(): boolean {
    return this.session.unreportedBytes > 0 && this.position.kind === "close";
  }

  skip(): "skipped" | "needed" | Wait {
    const { replay } = this.batch;
    const position = this.position;
    const { attachment, waitsFor, tasks } = this.session.fields;
    if (attachment && !this.tie && !replay) {
      // The reaper queues every final run as if its connection were not attached.
      this.moved = this.rest;
      return "skipped";
    }
    const taskEnd =
      tasks && position.kind === "close" && !replay && this.getTasks().stopNext(position.cursor.segment.at);
    if (taskEnd) position.insert(taskEnd);
    const { kind } = position;
    const phase = replay ? (replay.hasFailed ? "failed" : "open") : this.session.fields.phase;
    const isErased = this.tie?.actor.wasErasedWith(this.id);
    if (!isErased && (replay ? phase === "open" : this.#needsCallback(kind, phase)))
      return waitsFor && kind === "frame" && !replay ? this.#waitFor(waitsFor) : "needed";
    if (!isErased && phase === "failed" && (kind === "frame" || replay))
      return this.#getParking().parkBehind() ?? "skipped";
    if (kind === "frame") this.discarded++;
    this.moveOn(1);
    return "skipped";
  }

  invoke(attempt: Attempt): unknown {
    const { protocol, session } = this;
    const cursor = this.position.cursor;
    const frame = this.frame(attempt);
    const conn = new AttemptConn(this, attempt, frame.receivedAt);
    this.tie?.actor.beginAttempt();
    if (this.#failure) return protocol.onError?.(conn, this.#failure, frame, this.#messageIfAny());
    if (cursor.segment.kind !== "frame") {
      // The first callback makes the state, and so does any later one if that was given up before it could.
      if (session.fields.phase !== "open" && !session.hasState) session.state.value = initialState(protocol);
      return callLifecycle(protocol, cursor, session.fields, conn, frame);
    }
    const mode = this.position.mode;
    if (!mode) throw new Error(`This worker's ${this.protocolName} has no mode ${session.fields.mode}.`);
    if (!this.position.bulk) return mode.onFrame?.(conn, cursor.decode(mode.codec), frame);
    return mode.onFrames?.(conn, ...this.#gather(this.position.bulk, mode, attempt));
  }

  prepare(attempt: Attempt, result: unknown): Plan {
    return planFor(this, attempt, result, this.#failure);
  }

  apply({ actorGrowth, sessionGrowth, waitsFor, verdict, givenUp }: Plan, attempt: Attempt): void {
    if (verdict && "status" in verdict) return this.#refuseUpgrade(verdict);
    const { session, effects } = this;
    const { kind } = this.position;
    this.tie?.actor.keep(actorGrowth);
    if (this.keepsState) session.keepState(sessionGrowth);
    else session.discardState();
    if (waitsFor) session.update({ waitsFor });
    if (attempt.attachment) session.update({ attachment: attempt.attachment });
    if (verdict) effects.append({ op: "upgrade", verdict });
    if (kind === "open") session.update({ phase: "open" });
    if (kind === "attach") this.tie?.join();
    effects.keep(this.batch.ledger, this);
    if (attempt.tasks) this.getTasks().keep(attempt.tasks, this.batch.clock.now());
    if (kind === "gap" && !this.isReplay) effects.append({ op: "endGap" });
    if (attempt.nextMode !== undefined) this.#switchMode(attempt.nextMode);
    const covered = this.position.bulk?.succeed() ?? 1;
    if (givenUp) this.#afterOnError(givenUp, attempt);
    else if (kind === "frame") this.#handled += covered;
    this.moveOn(covered);
  }

  undo(attempt: Attempt, error: Error): "settled" | "failed" | Wait {
    this.effects.discard();
    this.session.discardState();
    this.tie?.actor.discard();
    const log = (message: string) => logFailure(this.batch.log.error, this, this.frame(attempt), error, message);
    const failure = this.#failure;
    this.#failure = undefined;
    if (failure) {
      // The frame waits for room, and then begins again with its own callback.
      if (codeOf(error) === "HS_FULL") return { reason: error.message };
      log("onError failed, so the frame is parked");
      return this.#getParking().parkAndClose(attempt, failure) ?? "settled";
    }
    if (this.position.kind !== "upgrade") return this.position.bulk?.halve() ? "settled" : "failed";
    log("onUpgrade failed, so the client is refused");
    this.#refuseUpgrade({ status: 500 });
    return "settled";
  }

  giveUp(attempt: Attempt, error: Error): Wait | undefined {
    if (this.position.kind !== "frame" || !this.protocol.onError) return this.#getParking().giveUp(attempt, error);
    this.#failure = error;
    return undefined;
  }

  report(draft: CommitDraft): RunReport<MessagesBuilder> {
    const hasChanged = this.session.report() && !this.isReplay;
    const { bytes, reported } = this.session;
    if (hasChanged) draft.records.push([this.number, this.session.record(this.protocolName)]);
    draft.mayOverdraw ||= this.session.account.hasOverdrawn;
    if (!this.isReplay) draft.stateBytes += this.session.noteStored();
    draft.counts.frames += this.#handled;
    draft.counts.discarded += this.discarded;
    this.#parking?.addTo(draft);
    this.#parking = undefined;
    this.tasks?.takeInto(draft.tasks);
    this.#handled = this.discarded = 0;
    const effects = this.effects.take(draft);
    for (const effect of effects) {
      if (effect.op !== "bind") continue;
      draft.binds ??= [];
      draft.binds.push([this.batch.header.gateway, scopedName(this.protocolName, effect.user)]);
    }
    const [moved, actor] = [this.moved, this.session.fields.attachment?.actor];
    if (moved && actor) draft.actorOps.push(...opsToMove(this.batch.header, actor, { ...moved, session: bytes }));
    const session = hasChanged ? reported : NO_BYTES;
    return { connection: this.number, reached: this.reached, isFinished: this.isFinished && !moved, session, effects };
  }

  /** The close and the ends of tasks come however the connection has ended. An attach or an end that is repeated does not. */
  #needsCallback(kind: EventKind, phase: Session["phase"]): boolean {
    if (kind === "close") return phase !== "refused";
    if (kind === "taskEnd") return this.getTasks().isOpen(this.position.cursor.taskEnd);
    return (phase === "open" || phase === "new") && (kind !== "attach" || this.attaching !== undefined);
  }

  #gather(bulk: Bulk, mode: Mode, attempt: Attempt): [unknown[], Frame[]] {
    return bulk.gather(this.position.cursor, mode, (segment, offset) =>
      this.frameAt(segment, this.reached + offset, attempt),
    );
  }

  #messageIfAny(): unknown {
    try {
      return this.position.mode && this.position.cursor.decode(this.position.mode.codec);
    } catch {
      return undefined;
    }
  }

  #afterOnError(givenUp: GivenUp, attempt: Attempt): void {
    this.#failure = undefined;
    // Without it, a request that failed would look like one that needed no answer.
    if (TRANSPORTS[this.session.fields.transport].answersOnce) this.effects.append({ op: "giveUp" });
    if (givenUp.fate === "drop") return this.#getParking().drop();
    const { fate, error, session, closesConnection } = givenUp;
    this.#getParking().parkOrRefuse(fate, attempt, error, session);
    if (closesConnection) this.#getParking().closeAsFailed(error);
  }

  #switchMode(mode: string): void {
    if (mode === this.session.fields.mode || this.isReplay) return;
    this.session.update({ mode });
    this.effects.append({ op: "switchMode", mode });
    this.position.cut("mode");
  }

  #refuseUpgrade(verdict: UpgradeVerdict): void {
    this.effects.discard();
    this.session.discardState();
    this.session.update({ phase: "refused" });
    this.effects.append({ op: "upgrade", verdict });
    this.moveOn(1);
  }

  #getParking(): ConnectionParking {
    this.#parking ??= new ConnectionParking(this);
    return this.#parking;
  }

  /** A frame waits while what the connection has posted to is full, unless it holds up a close. */
  #waitFor(part: string): "needed" | Wait {
    if (this.batch.ledger.isActorPartFull(part, this) && !this.hasEnded)
      return { reason: actorFullError(part).message, isCheap: true };
    this.session.update({ waitsFor: "" });
    return "needed";
  }
}
