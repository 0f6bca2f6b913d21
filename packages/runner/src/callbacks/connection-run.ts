import { type Frame, type Mode, modeOf, type Protocol } from "@halfsync/app";
import {
  connectionId,
  encodeRecord,
  isOwedClose,
  NO_BYTES,
  type ParcelBuilder,
  type RunReport,
  type Segment,
  type Run as WireRun,
} from "@halfsync/broker";
import { HalfsyncError } from "@halfsync/errors";
import { Attempt, EventFrame } from "./attempt.ts";
import { Bulk } from "./bulk.ts";
import { AttemptConn } from "./conn.ts";
import { Cursor } from "./cursor.ts";
import type { OpenJob } from "./job.ts";
import { callLifecycle, verdictOf } from "./lifecycle.ts";
import type { Command } from "./outbox.ts";
import { park } from "./parking.ts";
import { Run } from "./run.ts";
import { OpenSession } from "./session.ts";

const BEHIND = new HalfsyncError("HS_BEHIND_FAILURE", "An earlier event of this connection failed.");
BEHIND.stack = undefined;

/** A connection's events: which callback each one calls, and what its success or failure does to the connection. */
export class ConnectionRun extends Run {
  readonly protocol: Protocol;
  readonly session: OpenSession;
  /** The mode that the attempt under way has asked for. */
  nextMode: string | undefined;
  readonly #number: number;
  readonly #cursor: Cursor;
  readonly #mode: Mode | undefined;
  readonly #bulk: Bulk | undefined;
  #id: string | undefined;
  #reported: Buffer;
  /** What follows was split by a codec that is no longer in force, so the run ends here. */
  #isCut = false;

  constructor(job: OpenJob, index: number, protocol: Protocol, run: WireRun) {
    super(job, index, protocol, run.first);
    this.protocol = protocol;
    this.#number = run.connection;
    this.#reported = job.progress.checkpoints.get(index)?.session ?? run.session;
    this.session = new OpenSession(this.#reported);
    this.#cursor = new Cursor(run.segments);
    this.#cursor.skip(this.reached - run.first);
    this.#mode = modeOf(protocol, this.session.fields.mode);
    this.#bulk = this.#mode?.onFrames && new Bulk(job.isCareful ? 1 : Infinity);
    this.outbox.terminator = protocol.codec.terminator;
    this.outbox.isFramed = this.session.fields.transport !== "tcp";
  }

  get id(): string {
    this.#id ??= connectionId(this.job.header.gateway, this.#number);
    return this.#id;
  }

  get protocolName(): string {
    return this.job.header.protocol;
  }

  get user(): string | undefined {
    return this.session.fields.user || undefined;
  }

  takeReport(): RunReport<ParcelBuilder> {
    const bytes = this.session.encode();
    const isNews = bytes !== this.#reported && !this.isReplay;
    this.#reported = bytes;
    if (isNews) {
      const record = isOwedClose(this.session.fields) ? encodeRecord(this.protocolName, bytes) : NO_BYTES;
      this.job.pending.records.push([this.#number, record]);
    }
    const { reached, isFinished } = this;
    const session = isNews ? bytes : NO_BYTES;
    return { connection: this.#number, reached, isFinished, session, effects: this.outbox.take() };
  }

  /** The outbox shows each command that is kept. */
  onCommand(command: Command): void {
    const { session } = this;
    if (command.op === "bind" && command.user !== this.user) session.update({ user: command.user, isExclusive: false });
    if (command.op === "kick" && command.reason === "replaced") session.update({ isExclusive: true });
    if (command.op === "close" && session.fields.phase !== "failed") session.update({ phase: "closing" });
    if (command.op === "startTls") this.#cut();
  }

  protected get sessionBytes(): Buffer {
    return this.#reported;
  }

  protected override get isCulprit(): boolean {
    return !(this.#bulk && this.#cursor.segment.kind === "frame") && super.isCulprit;
  }

  protected pass(): boolean {
    const phase = this.isReplay ? (this.job.hasFailed ? "failed" : "open") : this.session.fields.phase;
    if (phase === "open" || phase === "new") return false;
    const { kind } = this.#cursor.segment;
    if (kind === "close" && phase !== "refused" && !this.isReplay) return false;
    if (phase === "failed" && (kind === "frame" || this.isReplay)) this.#park(BEHIND);
    else if (kind === "frame") this.job.pending.tally.discarded++;
    this.#moveOn(1);
    return true;
  }

  protected frame(attempt: Attempt): Frame {
    return this.#frameAt(this.#cursor.segment, this.reached, attempt);
  }

  protected invoke(attempt: Attempt): unknown {
    const { protocol, session } = this;
    const cursor = this.#cursor;
    const conn = new AttemptConn(this, attempt);
    const frame = this.frame(attempt);
    if (this.failure) return protocol.onError?.(conn, this.failure, frame, this.#messageIfAny());
    if (cursor.segment.kind !== "frame") {
      if (this.#isStateless()) session.state = protocol.state?.();
      return callLifecycle(protocol, cursor, session.fields, conn, frame);
    }
    const mode = this.#mode;
    if (!mode) throw new Error(`This worker's ${this.protocolName} has no mode ${session.fields.mode}.`);
    if (!this.#bulk) return mode.onFrame?.(conn, cursor.decode(mode.codec), frame);
    return mode.onFrames?.(conn, ...this.#gather(this.#bulk, mode, attempt));
  }

  protected succeed(result: unknown): void {
    const { session, failure } = this;
    const { kind } = this.#cursor.segment;
    const { pending } = this.job;
    const verdict = kind === "upgrade" ? verdictOf(result) : undefined;
    if (verdict && "status" in verdict) return this.#refuse(verdict.status);
    // A frame is parked with the state that it was given, not with what `onError` makes of it.
    const before = failure && session.encode();
    if (this.isReplay) session.discardState();
    else session.keepState();
    if (verdict) this.outbox.command({ op: "upgrade", verdict });
    if (kind === "open") session.update({ phase: "open" });
    this.outbox.keep(this);
    if (this.nextMode !== undefined) this.#switchMode(this.nextMode);
    // Without it, a request that failed would look like one that needed no answer.
    if (failure && session.fields.transport === "http") this.outbox.command({ op: "giveUp" });
    pending.units++;

    const covered = this.#bulk?.succeed() ?? 1;
    if (!failure) {
      if (kind === "frame") pending.tally.frames += covered;
    } else if (result === "drop") {
      pending.tally.discarded++;
    } else {
      this.#park(failure, before);
      if (result !== "continue") this.#breakOff();
    }
    this.#moveOn(covered);
  }

  protected undo(error: Error): boolean {
    const { failure } = this;
    this.session.discardState();
    this.nextMode = undefined;
    if (failure) {
      this.complain("error", this.frame(new Attempt()), error, "onError failed, so the frame is parked");
      this.#parkAndBreakOff(failure);
    } else if (this.#cursor.segment.kind === "upgrade") {
      this.complain("error", this.frame(new Attempt()), error, "onUpgrade failed, so the client is refused");
      this.#refuse(500);
    } else if (this.#bulk?.halve()) {
      // The smaller unit is another callback, so its attempts count from 1.
      this.attempts = 0;
    } else {
      return false;
    }
    return true;
  }

  protected giveUp(error: Error): void {
    if (this.#cursor.segment.kind === "frame" && this.protocol.onError) this.failure = error;
    else this.#parkAndBreakOff(error);
  }

  /** The first callback makes the state, and so does any later one if that was given up before it could. */
  #isStateless(): boolean {
    return this.session.fields.phase !== "open" && !this.session.hasState;
  }

  #frameAt({ kind, at }: Segment, number: number, attempt: Attempt): Frame {
    const isUnique = kind === "open" || kind === "close" || kind === "upgrade";
    return new EventFrame(this, isUnique ? kind : number, at, attempt);
  }

  #gather(bulk: Bulk, mode: Mode, attempt: Attempt): [unknown[], Frame[]] {
    return bulk.gather(this.#cursor, mode, (segment, offset) => this.#frameAt(segment, this.reached + offset, attempt));
  }

  #messageIfAny(): unknown {
    try {
      return this.#mode && this.#cursor.decode(this.#mode.codec);
    } catch {
      return undefined;
    }
  }

  #switchMode(mode: string): void {
    this.nextMode = undefined;
    if (mode === this.session.fields.mode || this.isReplay) return;
    this.session.update({ mode });
    this.outbox.command({ op: "switchMode", mode });
    this.#cut();
  }

  #cut(): void {
    this.session.update({ cuts: this.session.fields.cuts + 1 });
    this.#isCut = true;
  }

  #refuse(status: number): void {
    this.outbox.discard();
    this.session.discardState();
    this.session.update({ phase: "refused" });
    this.outbox.command({ op: "upgrade", verdict: { status } });
    this.#moveOn(1);
  }

  #park(error: Error, session = this.session.encode()): void {
    const { segment, payload } = this.#cursor;
    const { id, attempt: attempts, receivedAt } = this.frame(new Attempt());
    const { user } = this.session.fields;
    const who = { protocol: this.protocolName, connection: this.id, remoteAddress: this.session.peer.address, user };
    park(
      this.job,
      { id, kind: segment.kind, ...who, number: this.reached, receivedAt, attempts },
      payload,
      session,
      error,
    );
  }

  #parkAndBreakOff(error: Error): void {
    this.#park(error);
    this.#breakOff();
    this.#moveOn(1);
  }

  /** Order cannot be kept past a frame that was not handled, so the connection ends. */
  #breakOff(): void {
    if (this.isReplay) {
      this.job.hasFailed = true;
      return;
    }
    this.session.update({ phase: "failed" });
    this.outbox.command({ op: "close", reason: "error" });
  }

  #moveOn(count: number): void {
    const cursor = this.#cursor;
    if (cursor.segment.kind === "close") this.session.update({ phase: "closed" });
    cursor.skip(count);
    this.moveOn(count, cursor.isAtEnd || this.#isCut);
  }
}
