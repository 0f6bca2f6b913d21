import { type CloseReason, type Mode, modeOf, type TlsInfo } from "@halfsync/app";
import type { Flaw } from "@halfsync/codecs/splitter";
import type { Log } from "@halfsync/host";
import type { Clock } from "@halfsync/host/clock";
import {
  connectionId,
  type EncodedMessages,
  type EventKind,
  eventSegment,
  type Peer,
  type Segment,
  type Trace,
} from "@halfsync/wire";
import type { InputAccount, InputLimit, InputSource } from "../flow-control/input-limit.ts";
import type { OutputAccount, OutputLimit, OutputSink } from "../flow-control/output-limit.ts";
import { Traffic } from "../flow-control/traffic.ts";
import { InFlightRun } from "./in-flight-run.ts";
import { Inbox } from "./inbox.ts";
import { Lifecycle, type Phase } from "./lifecycle.ts";
import type { CloseOptions, Link } from "./link.ts";
import { Outbox, type WriteListener } from "./outbox.ts";
import type { ProtocolState } from "./protocol-state.ts";
import { StoredSession } from "./stored-session.ts";
import { Timers } from "./timers.ts";

/** A connection that is closed from elsewhere stays writable this long, for the replies to what it had already sent. */
const LINGER_MS = 5000;

/** Sees what connections read, and what they are given to write. */
export interface Tap {
  onRead(connection: Connection, bytes: Buffer): void;
  onSend(connection: Connection, messages: EncodedMessages): void;
}

/** Keeps back a connection's output while it catches up on a group's history. It never calls the connection. */
export interface OutputHold {
  /** While this is true, the connection's runs wait too. */
  readonly isReplaying: boolean;
  /** Each of these two returns true if it held the call back. */
  hold(messages: EncodedMessages, isForeign: boolean, listener: WriteListener | undefined): boolean;
  holdClose(options: CloseOptions): boolean;
  /** The link has ended, so nothing that it holds will be written. */
  discard(): void;
}

/** What a hold lets go of: messages, and behind them perhaps a close, or else the group that `onGap` is to run for. */
export interface Released {
  outgoing: { messages: EncodedMessages; listener?: WriteListener | undefined }[];
  close?: CloseOptions | undefined;
  gap?: string;
}

/** What a connection needs of its gateway. The methods only take note, and call no connection. */
export interface ConnectionOwner {
  readonly id: string;
  readonly clock: Clock;
  readonly log: Log;
  readonly inputLimit: InputLimit;
  readonly outputLimit: OutputLimit;
  readonly tap: Tap | undefined;
  /** The connection has a run to send. */
  onRunReady(connection: Connection): void;
  /** The connection needs `flush` at the end of this turn. */
  onFlushDue(connection: Connection): void;
  /** Its link may have room for more. */
  onDrained(connection: Connection): void;
  /** Nothing more is read from the connection. This may come more than once. */
  onStopped(connection: Connection): void;
  /** The connection can no longer be addressed by user or group. This may come more than once. */
  onOffline(connection: Connection): void;
  /** The connection's link is closed, and its close is committed. */
  onClosed(connection: Connection): void;
}

/**
 * One connection, whatever its transport. A public method changes the state and then calls `#update` once, which does all
 * that follows from the change. Nothing is re-entered: no method calls a public one, and nor does anything that they call,
 * be it the link, the owner, the hold, a limit or a listener.
 */
export class Connection implements InputSource, OutputSink {
  readonly number: number;
  readonly served: ProtocolState;
  readonly link: Link;
  readonly inbox: Inbox;
  readonly run = new InFlightRun();
  readonly session: StoredSession;
  readonly traffic: Traffic;
  readonly openedAt: number;
  /** The actor whose inbox its runs go to. */
  actor: string | undefined;
  hold: OutputHold | undefined;
  /** How much its tasks may leave unsent. That does not hold its frames back, or a cancel would wait for a slow reader. */
  taskBytes = 0;
  readonly #owner: ConnectionOwner;
  readonly #life = new Lifecycle();
  readonly #outbox = new Outbox();
  readonly #input: InputAccount;
  readonly #output: OutputAccount;
  #mode: Mode;
  #timers: Timers | undefined;
  #activeAt: number;
  /** The size of a message that the transport is assembling itself. */
  #assembling = 0;
  #isFlushDue = false;
  #skipsFrames = false;

  constructor(owner: ConnectionOwner, number: number, served: ProtocolState, link: Link, peer: Peer) {
    this.#owner = owner;
    this.number = number;
    this.served = served;
    this.link = link;
    this.#mode = served.protocol;
    this.inbox = new Inbox(this.#mode.codec, served.maxFrameBytes, (flaw) => this.#noteFlaw(flaw));
    this.session = new StoredSession(link.transport, peer);
    this.traffic = new Traffic(owner.clock, served.protocol.rateLimit);
    this.openedAt = owner.clock.now();
    this.#activeAt = owner.clock.monotonic();
    this.#input = owner.inputLimit.open(this, served.name, link.room?.input);
    this.#output = owner.outputLimit.open(this);
  }

  get id(): string {
    return connectionId(this.#owner.id, this.number);
  }

  get phase(): Phase {
    return this.#life.phase;
  }

  get reason(): CloseReason | undefined {
    return this.#life.reason;
  }

  get mode(): Mode {
    return this.#mode;
  }

  /** When the peer last sent anything, or last stopped waiting for the gateway, on the monotonic clock. */
  get activeAt(): number {
    return this.#activeAt;
  }

  get partialBytes(): number {
    return this.inbox.partial + this.#assembling;
  }

  /** Whether a run costs the same however many frames it has: `onFrames` takes them all, or no callback gets any. */
  get isBulk(): boolean {
    return this.#skipsFrames || this.#mode.onFrames !== undefined;
  }

  get isPaused(): boolean {
    return this.#input.isPaused;
  }

  get isWritable(): boolean {
    return this.#life.isWritable;
  }

  /** Whether every event so far has been handled, and its link can still be told so. */
  get isSettled(): boolean {
    return this.inbox.count === 0 && this.run.isIdle && this.isWritable;
  }

  /** Whether others can reach it. A peer that has hung up is offline at once, though its own replies still go to it. */
  get isOnline(): boolean {
    return this.#life.isWritable && this.reason !== "client";
  }

  /** Whether it keeps its user, groups and timers. A peer that has hung up does, until it has had its replies. */
  get isWanted(): boolean {
    return this.#life.isWritable && this.#life.isWanted;
  }

  // What the link reports.

  /** The link read bytes of a stream. They are the connection's to keep. */
  onBytes(bytes: Buffer): void {
    if (this.phase !== "open") return;
    this.#noteRead(bytes, this.inbox.read(bytes, this.#owner.clock.now()));
    this.#update();
  }

  /** The link read a whole message, which is a frame. The transport enforces `maxFrameBytes`. */
  onMessage(bytes: Buffer, trace: Trace = ""): void {
    if (this.phase !== "open") return;
    if (this.isPaused && !this.link.capabilities.canPause) return this.served.stats.countDropped(1, this.id);
    this.#assembling = 0;
    const at = this.#owner.clock.now();
    // A request is answered even if it is blank.
    const isRequest = this.link.capabilities.answersOnce;
    if (isRequest) this.inbox.add("frame", at, bytes, trace);
    this.#noteRead(bytes, isRequest ? 1 : this.inbox.addMessage(bytes, at, trace));
    this.#update();
  }

  /** The link holds this much of a message that is still arriving. */
  onAssembling(bytes: number): void {
    if (this.phase !== "open") return;
    this.#assembling = bytes;
    this.#activeAt = this.#owner.clock.monotonic();
    this.#update();
  }

  /** The peer will send no more, but may still read. */
  onEnd(): void {
    if (this.reason === undefined) this.served.stats.frames += this.inbox.end();
    this.#stop("client");
    this.#update();
  }

  /** The link has written some or all of what it held. */
  onDrain(): void {
    this.#owner.outputLimit.update(this.#output);
    if (this.#output.unsent === 0) this.taskBytes = 0;
    this.#owner.onDrained(this);
    this.#update();
  }

  /** The link is closed, whoever closed it. */
  onClosed(): void {
    this.#endLink();
    this.#life.onLinkClosed();
    this.#owner.outputLimit.update(this.#output);
    this.#stop("client");
    this.#update();
  }

  // What workers report.

  /** The events before `reached` are committed. The session is empty if it has not changed. */
  onCommitted(reached: number, session: Buffer, now: { wall: number; monotonic: number }): void {
    const { oldest } = this.inbox;
    if (reached > this.run.end && this.phase === "finishing") {
      // The worker had a note that the close was next, and has run that too.
      this.inbox.dropUpTo(this.run.end);
      this.#onInboxEmpty();
      this.inbox.dropUpTo(reached);
    } else if (oldest && reached > this.inbox.first) {
      if (oldest.kind === "frame") this.served.stats.trip.observe(now.wall - oldest.at);
      if (oldest.kind !== "timer") this.#activeAt = now.monotonic;
      this.inbox.dropUpTo(reached);
    }
    if (!oldest) this.#activeAt = now.monotonic;
    if (session.length > 0) this.session.replace(session);
    // The commit's effects come first. `onFlushed` follows them, and calls `#update`.
    this.#flushSoon();
  }

  /** The broker has lost the run in flight, so its events are sent again. */
  onRunLost(): void {
    this.run.finish(this.inbox.first);
    // It may have had nothing left but its `onAttach`.
    if (this.actor !== undefined && this.inbox.count === 0 && this.phase === "open")
      this.inbox.add("attach", this.#owner.clock.now());
    this.#update();
  }

  // What callbacks and the gateway ask for.

  /** Adds an event behind those that wait. */
  raise(kind: EventKind, payload?: string, trace: Trace = ""): void {
    this.#raise(kind, payload, trace);
    this.#update();
  }

  /** `isForeign` says that another connection's callback, or a client outside, sent the messages. */
  send(messages: EncodedMessages, isForeign: boolean, listener?: WriteListener): void {
    this.#send(messages, isForeign, listener, this.hold);
  }

  /** Does what its hold has let go of. */
  release({ outgoing, close, gap }: Released): void {
    for (const { messages, listener } of outgoing) this.#send(messages, false, listener);
    if (close) this.#close(close);
    else if (gap !== undefined) this.#raise("gap", gap);
    this.#update();
  }

  /** Writes what this turn has gathered. Call `onFlushed` next, once the link has heard whether it `isSettled`. */
  flush(): void {
    this.#isFlushDue = false;
    if (this.#owner.outputLimit.isTooFarBehind(this.#output)) this.#abort("slow");
    this.#write();
  }

  onFlushed(): void {
    this.#update();
  }

  /** Stops reading. What was received is handled first; then the link closes, and `onClose` runs. */
  stop(reason: CloseReason): void {
    this.#stop(reason);
    this.#update();
  }

  /** As `stop`, because the peer broke the protocol's rules. */
  fail(why: string): void {
    this.#fail(why);
    this.#update();
  }

  /** As `stop`, but the link closes soon even if no worker answers. */
  kick(reason: CloseReason): void {
    if (!this.#life.isWanted) return;
    this.#stop(reason);
    this.#update();
    if (this.isWritable) this.#owner.clock.after(LINGER_MS, () => this.hangUp({ reason }));
  }

  /** Writes what was sent so far, and closes the link. */
  hangUp(options: CloseOptions): void {
    this.#hangUp(options);
    this.#update();
  }

  /** As `hangUp`, for the connection's own callback, whose reason outranks any that the gateway had. */
  close(options: CloseOptions): void {
    this.#skipsFrames = true;
    if (this.hold?.holdClose(options)) return;
    this.#close(options);
    this.#update();
  }

  /** Closes the link now, and discards what it has not written. */
  abort(reason: CloseReason): void {
    this.#abort(reason);
    this.#update();
  }

  setTimer(name: string, ms: number): void {
    if (!this.isWanted) return this.#timers?.clear(name);
    this.#timers ??= new Timers(this.#owner.clock, this.inbox, (due) => this.raise("timer", due));
    this.#timers.set(name, ms);
  }

  clearTimer(name: string): void {
    this.#timers?.clear(name);
  }

  switchMode(name: string): void {
    this.run.cutAt(this.inbox.first);
    const mode = modeOf(this.served.protocol, name);
    if (mode) {
      this.#mode = mode;
      // A counter must not fall, so frames that turn out to be fewer stay counted.
      const { carriesMessages } = this.link.capabilities;
      const more = carriesMessages ? this.inbox.rejudge(mode.codec) : this.inbox.resplit(mode.codec);
      this.served.stats.frames += Math.max(0, more);
    } else {
      this.inbox.discardFrames();
      this.#fail(`this gateway's app has no mode ${name}; deploy the gateways too`);
    }
    this.#update();
  }

  /** Plaintext that came early could pose as the first commands under TLS, so it is discarded. */
  startTls(): void {
    this.run.cutAt(this.inbox.first);
    this.served.stats.discarded += this.inbox.discardFrames();
    if (!this.isWritable || !this.link.startTls) return;
    this.#write();
    this.#life.startTls();
    this.link.startTls((tls: TlsInfo) => {
      this.session.setTls(tls);
      this.#life.onSecured();
      this.#update();
    });
  }

  /** Refuses a frame that the broker could never take, with all that came behind it. */
  refuseFrames(why: string): void {
    this.served.stats.countDropped(this.inbox.discardFrames(), this.id);
    this.#fail(why);
    this.#update();
  }

  /** Closes the link, and gives up every event that is not committed, the close included. Nothing is queued afterwards. */
  abandon(): Segment[] {
    this.#hangUp({ reason: "shutdown" });
    const segments = this.inbox.takeEverything();
    if (this.phase === "finishing") segments.push(eventSegment("close", this.#owner.clock.now(), this.reason));
    this.#life.abandon();
    this.#update();
    this.#owner.onClosed(this);
    return segments;
  }

  /** The input limit has paused or resumed the connection, of its own accord. */
  onPauseChanged(): void {
    this.#applyPause();
  }

  /** Does whatever the last change calls for: end, send a run, pause or resume. */
  #update(): void {
    const owner = this.#owner;
    if (this.inbox.count === 0) this.#onInboxEmpty();
    if (this.inbox.count > 0 && this.run.isIdle) {
      const mustWait =
        this.isWritable &&
        (this.phase === "securing" ||
          this.hold?.isReplaying ||
          (owner.outputLimit.throttles(this.#output) && this.#output.unsent > this.taskBytes));
      if (!mustWait) owner.onRunReady(this);
    }
    if (owner.inputLimit.update(this.#input)) this.#applyPause();
  }

  #applyPause(): void {
    if (!this.isPaused) this.#activeAt = this.#owner.clock.monotonic();
    if (!this.link.capabilities.canPause) return;
    if (this.isPaused) this.link.pause();
    else this.link.resume();
  }

  #onInboxEmpty(): void {
    const { inbox } = this;
    inbox.dropFiller();
    if (inbox.fault !== undefined) this.#fail(inbox.fault);
    const { reason } = this;
    if (reason === undefined || (this.hold && reason !== "shutdown")) return;
    inbox.dropPartial();
    const phase = this.#life.onInboxEmpty();
    if (phase === "closed") this.#owner.onClosed(this);
    if (phase !== "closing") return;
    const { closes } = this.served.stats;
    closes[reason] = (closes[reason] ?? 0) + 1;
    inbox.add("close", this.#owner.clock.now(), reason);
    this.#hangUp({ reason });
  }

  #noteRead(bytes: Buffer, frames: number): void {
    this.#activeAt = this.#owner.clock.monotonic();
    this.traffic.count(frames, bytes.length, this.#activeAt);
    this.served.stats.frames += frames;
    this.served.stats.bytesRead += bytes.length;
    this.#owner.tap?.onRead(this, bytes);
  }

  #raise(kind: EventKind, payload?: string, trace: Trace = ""): void {
    const { clock } = this.#owner;
    if (kind !== "timer") this.#activeAt = clock.monotonic();
    this.inbox.add(kind, clock.now(), payload, trace);
  }

  #send(messages: EncodedMessages, isForeign: boolean, listener?: WriteListener, hold?: OutputHold): void {
    // A request has one response, and nobody else's message may pass for it.
    const isSurplus = this.link.capabilities.answersOnce && (isForeign || !this.#outbox.isEmpty);
    if (isSurplus) return listener?.onWritten(this.id, false);
    if (hold?.hold(messages, isForeign, listener)) return;
    this.#owner.tap?.onSend(this, messages);
    this.#outbox.add(messages, isForeign, listener);
    this.#flushSoon();
  }

  #flushSoon(): void {
    if (!this.#isFlushDue) this.#owner.onFlushDue(this);
    this.#isFlushDue = true;
  }

  #write(): void {
    const { outputLimit } = this.#owner;
    const foreignBytes = this.#outbox.flush(this, this.isWritable ? this.link : undefined, outputLimit, this.#output);
    outputLimit.update(this.#output, foreignBytes);
  }

  #stop(reason: CloseReason): void {
    this.#life.stop(reason);
    this.#assembling = 0;
    this.#owner.onStopped(this);
    if (this.isWanted) return;
    this.#timers?.cancelAll();
    this.#owner.onOffline(this);
  }

  #fail(why: string): void {
    if (!this.#life.isWanted) return;
    this.#warn({ why }, "closing a connection");
    this.#life.overrule("error");
    this.#stop("error");
  }

  #noteFlaw({ why, bytes }: Flaw): void {
    this.served.stats.flaws++;
    this.served.stats.flawedBytes += bytes;
    if (bytes > 0) this.served.stats.lostInput.add(1, this.id);
    if (bytes > 0) this.#warn({ why, bytes }, "discarded input that is not a frame");
    else this.#warn({ why }, "input does not seem to fit the codec");
  }

  #warn(fields: object, message: string): void {
    const { address, port } = this.session.peer;
    this.#owner.log.warn(
      { protocol: this.served.name, connection: this.id, peer: `${address}:${port}`, ...fields },
      message,
    );
  }

  #close(options: CloseOptions): void {
    this.#life.overrule(options.reason);
    this.#hangUp(options);
  }

  #hangUp(options: CloseOptions): void {
    if (!this.isWritable) return;
    this.#write();
    this.#endLink();
    this.link.end(options);
    this.#owner.outputLimit.update(this.#output);
    this.#stop(options.reason);
  }

  #abort(reason: CloseReason): void {
    if (this.#life.isWanted) this.#life.overrule(reason);
    this.#endLink();
    this.link.destroy();
    this.#stop(reason);
  }

  #endLink(): void {
    if (this.isWritable) this.served.stats.connections--;
    this.#life.endLink();
    this.hold?.discard();
    this.hold = undefined;
  }
}
