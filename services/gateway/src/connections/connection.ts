import { type CloseReason, type Mode, modeOf, type TlsInfo } from "@halfsync/app";
import {
  connectionId,
  decodeSession,
  type EventKind,
  encodeSession,
  newSession,
  type Parcel,
  type Peer,
  type Session,
} from "@halfsync/broker";
import type { Context } from "./context.ts";
import { Flight } from "./flight.ts";
import { Inbox } from "./inbox.ts";
import type { Lane } from "./lane.ts";
import type { Farewell, Link } from "./link.ts";
import { Output } from "./output.ts";
import { Presence } from "./presence.ts";
import type { Delivery } from "./receipts.ts";

/** A connection that is closed from elsewhere stays writable this long, for the replies to what it had already sent. */
const LINGER_MS = 5000;

/**
 * One connection, whatever its transport. It ends in three steps, each of which may follow at once on the one before:
 * it stops reading (`reason` is set); it hangs up, normally when its events are handled; its close event is committed.
 */
export class Connection {
  readonly number: number;
  readonly lane: Lane;
  readonly link: Link;
  readonly inbox: Inbox;
  readonly output = new Output();
  readonly flight = new Flight();
  readonly openedAt: number;
  /** Its session's bytes. As a Latin-1 string they are compact, and keep no larger buffer alive. */
  session: string;
  mode: Mode;
  reason: CloseReason | undefined;
  /** When it last sent anything, or last stopped waiting for us. */
  activeAt: number;
  isPaused = false;
  isTouched = false;
  /** What the budget has counted of it: whole events, and the frame that is still arriving. */
  chargedWhole = 0;
  chargedPartial = 0;
  readonly #context: Context;
  #presence: Presence | undefined;
  /** The bytes of a message that the transport is assembling itself. */
  #assembling = 0;
  #isWritable = true;
  #isSecuring = false;
  #isLinkClosed = false;
  #isCloseRaised = false;

  constructor(context: Context, number: number, lane: Lane, link: Link, peer: Peer) {
    this.#context = context;
    this.number = number;
    this.lane = lane;
    this.link = link;
    this.mode = lane.protocol;
    this.inbox = new Inbox(this.mode.codec, lane.maxFrameBytes);
    this.session = encodeSession(newSession(link.transport, peer)).toString("latin1");
    this.openedAt = this.activeAt = context.clock.now();
  }

  get id(): string {
    return connectionId(this.#context.id, this.number);
  }

  get sessionFields(): Session {
    return decodeSession(Buffer.from(this.session, "latin1"));
  }

  get peer(): Peer {
    return JSON.parse(this.sessionFields.peer);
  }

  get partial(): number {
    return this.inbox.partial + this.#assembling;
  }

  get isWritable(): boolean {
    return this.#isWritable;
  }

  /** Whether it can be found by user or group. One that half-closed can, until it has had its replies. */
  get isPresent(): boolean {
    return this.#isWritable && (this.reason === undefined || this.reason === "client");
  }

  get isCloseRaised(): boolean {
    return this.#isCloseRaised;
  }

  /** Nothing, once it is no longer present. */
  get presence(): Presence | undefined {
    if (this.isPresent) this.#presence ??= new Presence(this);
    return this.#presence;
  }

  /** As `presence`, but it makes none. */
  get presenceIfAny(): Readonly<Presence> | undefined {
    return this.#presence;
  }

  /** The transport read bytes of a stream. They are the connection's to keep. */
  onBytes(bytes: Buffer): void {
    if (this.reason !== undefined || this.#isSecuring) return;
    this.activeAt = this.#context.clock.now();
    this.lane.stats.bytesRead += bytes.length;
    this.lane.tap?.onRead(this, bytes);
    this.lane.stats.frames += this.inbox.read(bytes, this.activeAt);
    this.review();
  }

  /** The transport read a whole message, which is a frame. The transport enforces `maxFrameBytes`. */
  onMessage(bytes: Buffer): void {
    if (this.reason !== undefined) return;
    this.#assembling = 0;
    this.lane.stats.bytesRead += bytes.length;
    this.lane.tap?.onRead(this, bytes);
    this.lane.stats.frames++;
    this.raise("frame", bytes);
  }

  /** The transport holds this much of a message that is still arriving. */
  onAssembling(bytes: number): void {
    if (this.reason !== undefined) return;
    this.#assembling = bytes;
    this.activeAt = this.#context.clock.now();
    this.review();
  }

  /** The peer will send no more, but may still read. */
  onEnd(): void {
    if (this.reason === undefined) this.lane.stats.frames += this.inbox.end();
    this.stop("client");
  }

  /** The link has written all that it held. */
  onDrain(): void {
    this.#context.backlog.review(this);
    this.review();
  }

  /** The link is closed, whoever closed it. */
  onClosed(): void {
    this.#isLinkClosed = true;
    this.#withdraw();
    this.#context.backlog.review(this);
    this.stop("client");
  }

  /** The peer broke the rules. Frames that came before are still answered. */
  fail(why: string): void {
    if (this.reason !== undefined && this.reason !== "client") return;
    const { address, port } = this.peer;
    const fields = { protocol: this.lane.name, connection: this.id, peer: `${address}:${port}`, why };
    this.#context.log.warn(fields, "closing a connection");
    this.reason = undefined;
    this.stop("error");
  }

  /** Adds an event behind those that wait. */
  raise(kind: EventKind, payload?: string | Buffer): void {
    const now = this.#context.clock.now();
    if (kind !== "timer") this.activeAt = now;
    if (this.#isCloseRaised) return;
    this.inbox.add(kind, now, payload);
    this.review();
  }

  send(parcel: Parcel, isForeign: boolean, delivery?: Delivery): void {
    // HTTP carries one answer to each request, and another's message must not pass for it.
    if (this.link.transport === "http" && (isForeign || !this.output.isEmpty)) return delivery?.settle(this.id, false);
    this.lane.tap?.onSend(this, parcel);
    this.output.add(parcel, isForeign, delivery);
    this.#context.touch(this);
  }

  /** Writes what this turn has gathered. */
  flush(): void {
    const { backlog } = this.#context;
    if (this.output.unsent > 0 && backlog.isHopeless(this)) this.abort("slow");
    this.output.flush(this, this.#isWritable ? this.link : undefined);
    backlog.review(this);
    if (this.inbox.count === 0 && this.#isWritable) this.link.onSettled?.();
  }

  /** Stops reading. What was received is handled first; then the socket closes, and `onClose` runs. */
  stop(reason: CloseReason): void {
    this.reason ??= reason;
    this.#assembling = 0;
    if (!this.isPresent) this.#leave();
    this.review();
  }

  /** As `stop`, but the socket closes soon even if no worker answers. */
  kick(reason: CloseReason): void {
    if (this.reason !== undefined && this.reason !== "client") return;
    this.stop(reason);
    if (this.#isWritable) this.#context.clock.after(LINGER_MS, () => this.hangUp({ reason }));
  }

  /** Writes what was sent so far, and closes the socket. */
  hangUp(farewell: Farewell): void {
    if (!this.#isWritable) return;
    this.output.flush(this, this.link);
    this.#withdraw();
    this.link.end(farewell);
    this.#context.backlog.review(this);
    this.stop(farewell.reason);
  }

  /** Closes the socket now, with whatever it has not written. */
  abort(reason: CloseReason): void {
    if (this.reason === "client") this.reason = reason;
    this.#withdraw();
    this.link.destroy();
    this.stop(reason);
  }

  switchMode(name: string): void {
    const mode = modeOf(this.lane.protocol, name);
    if (!mode) {
      this.inbox.discardFrames(this.mode.codec);
      return this.fail(`this gateway's app has no mode ${name}; deploy the gateways too`);
    }
    this.mode = mode;
    // A counter must not fall, so frames that turn out to be fewer stay counted.
    if (this.link.transport === "tcp") this.lane.stats.frames += Math.max(0, this.inbox.resplit(mode.codec));
  }

  /** Plaintext that came early could pose as the first commands under TLS, so it is discarded. */
  startTls(): void {
    this.lane.stats.discarded += this.inbox.discardFrames(this.mode.codec);
    if (!this.#isWritable || !this.link.startTls) return;
    this.output.flush(this, this.link);
    this.#isSecuring = true;
    this.link.startTls((tls) => this.#onSecured(tls));
  }

  /** Does whatever the last change calls for: end, send a run, pause or resume. */
  review(): void {
    const { inbox, flight } = this;
    if (inbox.count === 0) {
      const { fault } = inbox;
      inbox.tidy();
      if (fault !== undefined || this.reason !== undefined) inbox.dropPartial(this.mode.codec);
      if (fault !== undefined) this.fail(fault);
      if (this.reason !== undefined) this.#close(this.reason);
    }
    const isHeldBack = this.#isWritable && (this.#isSecuring || this.#context.backlog.throttles(this));
    if (inbox.count > 0 && flight.isIdle && !isHeldBack) this.#context.queue(this);
    this.#context.budget.review(this);
  }

  /** With no event left: raises the close, or if that too is done, lets the gateway forget the connection. */
  #close(reason: CloseReason): void {
    if (this.#isCloseRaised) {
      if (this.#isLinkClosed && this.inbox.count === 0) this.#context.forget(this);
      return;
    }
    this.#isCloseRaised = true;
    this.lane.stats.closes[reason] = (this.lane.stats.closes[reason] ?? 0) + 1;
    this.inbox.add("close", this.#context.clock.now(), reason);
    this.hangUp({ reason });
  }

  #onSecured(tls: TlsInfo): void {
    const peer = JSON.stringify({ ...this.peer, tls, canStartTls: undefined });
    this.session = encodeSession({ ...this.sessionFields, peer }).toString("latin1");
    this.#isSecuring = false;
    this.review();
  }

  #withdraw(): void {
    if (this.#isWritable) this.lane.stats.connections--;
    this.#isWritable = false;
    this.#leave();
  }

  #leave(): void {
    this.#presence?.clear();
    this.#presence = undefined;
  }
}
