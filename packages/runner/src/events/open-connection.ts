import type { Actor, App, Frame, Protocol } from "@halfsync/app";
import type { RunNote } from "@halfsync/broker";
import type { Flaw } from "@halfsync/codecs/splitter";
import type { Log } from "@halfsync/host";
import {
  type Attachment,
  actorId,
  type Checkpoint,
  connectionId,
  eventSegment,
  isOwedClose,
  type Run,
  type Segment,
  TRANSPORTS,
} from "@halfsync/wire";
import { isStandIn } from "../actors/stand-in.ts";
import { type Attempt, EventFrame } from "../attempts/attempt.ts";
import { type Command, EffectBuffer } from "../attempts/effect-buffer.ts";
import type { Poster } from "../attempts/post-buffer.ts";
import type { ConnSource } from "../conn/conn.ts";
import type { Overdraft } from "../shares/ledger.ts";
import { OpenSession } from "../state/session.ts";
import { ActorTie, withAttachEvent } from "./attachment.ts";
import { ConnectionTasks } from "./connection-tasks.ts";
import type { OpenBatch } from "./open-batch.ts";
import { isFinalRun, Position } from "./position.ts";

/** A connection while its run is on this thread: who it is, which event it is at, and how it gets to the next. */
export class OpenConnection implements ConnSource, Poster {
  readonly batch: OpenBatch;
  readonly protocol: Protocol;
  readonly session: OpenSession;
  readonly effects: EffectBuffer;
  readonly position: Position;
  readonly tie: ActorTie | undefined;
  readonly note: Partial<RunNote> | undefined;
  readonly isReplay: boolean;
  readonly freedBytes = 0;
  /** Frames that were discarded since the last report. */
  discarded = 0;
  protected readonly number: number;
  /** What is left of a run that goes on in its actor's inbox. */
  protected moved: Run | undefined;
  /** Made when first needed. */
  protected tasks: ConnectionTasks | undefined;
  readonly #isFinal: boolean;
  #id: string | undefined;

  constructor(batch: OpenBatch, run: Run, checkpoint: Checkpoint | undefined) {
    const { protocol } = batch;
    this.batch = batch;
    this.number = run.connection;
    this.protocol = protocol;
    this.isReplay = batch.replay !== undefined;
    const note = batch.notes[run.connection];
    const forAll = this.isReplay ? undefined : batch.ledger.noteForAll(batch.header.gateway);
    this.note = forAll ? { ...forAll, ...note, hasEnded: true } : note;
    const isFinal = !this.isReplay && isFinalRun(run.segments);
    this.#isFinal = isFinal;
    const session = new OpenSession(this, batch, run.connection, checkpoint?.session ?? run.session);
    this.session = session;
    this.effects = new EffectBuffer(
      batch,
      protocol.codec.terminator,
      TRANSPORTS[session.fields.transport].carriesMessages,
    );
    this.tie = batch.actor && session.fields.attachment && new ActorTie(this, batch.actor);
    const reading = { protocol, session, isFinal, mostAtOnce: batch.isolatesCrashes ? 1 : Infinity };
    this.position = new Position(reading, this.tie?.withDueAttach(run) ?? run, checkpoint);
  }

  /** Nothing more is read from the connection, so its close follows. */
  get hasEnded(): boolean {
    return this.#isFinal || this.note?.hasEnded === true || this.tie?.actor.isLeaving(this.id) === true;
  }

  /** While its actor has mail, the acks that would free room may be among its later frames. */
  get overdraft(): Overdraft {
    return this.hasEnded ? "ending" : this.tie?.actor.hasMail ? "bounded" : "none";
  }

  get reached(): number {
    return this.position.reached;
  }

  get sessionBytes(): Buffer {
    return this.session.reported;
  }

  get insertions(): number {
    return this.position.insertions;
  }

  get isFinished(): boolean {
    return this.position.isAtEnd || this.moved !== undefined;
  }

  /** A replay is outside the order, and nothing reads the state after a close. */
  get keepsState(): boolean {
    return !this.isReplay && this.position.kind !== "close";
  }

  get isClosing(): boolean {
    return this.position.isClosing;
  }

  get gateway(): { id: string; level: number } {
    return { id: this.batch.header.gateway, level: this.batch.level };
  }

  get id(): string {
    this.#id ??= connectionId(this.batch.header.gateway, this.number);
    return this.#id;
  }

  get connectionId(): string {
    return this.id;
  }

  get log(): Log {
    return this.batch.log;
  }

  get app(): App {
    return this.batch.app;
  }

  get protocolName(): string {
    return this.batch.header.protocol;
  }

  get user(): string | undefined {
    return this.session.fields.user || undefined;
  }

  get actorName(): string | undefined {
    return this.tie?.actor.name;
  }

  /** An exclusive connection speaks for its actor, so its posts stay in order with those of the one that it replaced. */
  get postSource(): string {
    const { attachment } = this.session.fields;
    return attachment?.isExclusive ? actorId(this.protocolName, attachment.actor) : this.id;
  }

  /** Its attachment, if the current event is the `onAttach` for that. */
  get attaching(): Attachment | undefined {
    return this.position.kind === "attach" ? this.tie?.pending : undefined;
  }

  /** What finds the connection in a log. */
  get logFields(): object {
    const { address, port } = this.session.peer;
    return { protocol: this.protocolName, connection: this.id, peer: `${address}:${port}` };
  }

  get resplit(): Segment[] {
    return this.position.rewritten;
  }

  /** What is left of the run. */
  get rest(): Run {
    return {
      connection: this.number,
      first: this.reached,
      session: this.session.encode(),
      segments: this.position.rest,
    };
  }

  frame(attempt: Attempt): Frame {
    return this.frameAt(this.position.cursor.segment, this.reached, attempt);
  }

  /** Its own acks would wait behind its paused frames, so it never pauses for its own mailbox. */
  canPauseFor(actorId: string): boolean {
    return actorId !== this.tie?.actor.id;
  }

  viewActor(attempt: Attempt): Actor | undefined {
    return isStandIn(this.protocol.actor) ? undefined : this.tie?.view(this.position.kind, attempt);
  }

  /** The effect buffer shows each command that is kept. */
  onCommand(command: Command): void {
    const { session } = this;
    if (command.op === "bind" && command.user !== this.user) session.update({ user: command.user, isExclusive: false });
    if (command.op === "kick" && command.reason === "replaced") session.update({ isExclusive: true });
    if (command.op === "close" && session.fields.phase !== "failed") session.update({ phase: "closing" });
    if (command.op === "startTls") this.position.cut("tls");
  }

  /** Moves past so many events, whether they succeeded or were given up. */
  moveOn(count: number): void {
    const position = this.position;
    const { kind } = position;
    this.tie?.onPassed(kind);
    if (kind === "close" && position.flaws) this.#noteFlaws(position.flaws);
    if (kind === "close") this.session.close();
    else if (kind === "taskEnd") this.getTasks().onEnded(position.cursor.taskEnd);
    const wasCut = position.pass(count);
    const { attachment } = this.session.fields;
    if (attachment && !this.tie && !this.isReplay) {
      this.effects.append({ op: "route", actor: attachment.actor });
      this.moved = withAttachEvent(this.rest, attachment.at);
    } else if (position.isAtEnd && !wasCut) {
      this.#goOnToClose();
    }
  }

  protected getTasks(): ConnectionTasks {
    this.tasks ??= new ConnectionTasks(this, this.batch.header, this.number, this.batch.ledger);
    return this.tasks;
  }

  protected frameAt({ kind, at }: Segment, number: number, attempt: Attempt): Frame {
    if (kind === "taskEnd") return new EventFrame(this, `task${this.position.cursor.taskEnd.number}.end`, at, attempt);
    const isUnique = kind === "open" || kind === "close" || kind === "upgrade" || kind === "attach";
    return new EventFrame(this, isUnique ? kind : number, at, attempt);
  }

  /** Its gateway has stopped, and cannot count or log these. */
  #noteFlaws(flaws: Flaw[]): void {
    for (const { why, bytes } of flaws)
      this.log.warn({ ...this.logFields, why, bytes }, "discarded input that a stopped gateway had left");
    this.discarded += flaws.length;
  }

  /** If the close is known to be next, it joins the run. State that grew then need not go to the gateway and back. */
  #goOnToClose(): void {
    const reason = this.note?.closeReason;
    if (reason === undefined || !isOwedClose(this.session.fields)) return;
    this.position.append(eventSegment("close", this.batch.clock.now(), reason));
  }
}
