import { serialize } from "node:v8";
import {
  type Actor,
  type ActorRecipients,
  actorOf,
  assertHasTask,
  type Conn,
  DEFAULT_MODE,
  DEFAULTS,
  encodeMessage,
  type JoinOptions,
  modeOf,
  type Protocol,
  type SendOptions,
  type Target,
  type TlsInfo,
  type Transport,
} from "@halfsync/app";
import { snapshot } from "@halfsync/app/snapshot";
import { HalfsyncError } from "@halfsync/errors";
import { LONGEST_TIMER_MS } from "@halfsync/host/clock";
import { activeSpan } from "@halfsync/host/opentelemetry";
import { askToken, checkName, encodeAnswer, encodeTrace, type ResumePoint, TRANSPORTS } from "@halfsync/wire";
import type { Attempt } from "../attempts/attempt.ts";
import type { Command, Encoded } from "../attempts/effect-buffer.ts";
import type { OpenSession } from "../state/session.ts";
import { recipients, type Sender } from "./recipients.ts";

const LONGEST_CLOSE_REASON = 123;
const LONGEST_ID = 1024;

/** RFC 6455, section 7.4: 1004 to 1006 may not be sent, and 1015 to 2999 are reserved. */
const isCloseCode = (code: number) =>
  Number.isInteger(code) &&
  ((code >= 1000 && code <= 1014 && (code < 1004 || code > 1006)) || (code >= 3000 && code < 5000));

const refuse = (message: string) => new HalfsyncError("HS_BAD_ARGUMENT", message);

/** A client may claim any id. One that no message could have is not found, and so is a gap like any other. */
function resumePointOf({ after, last }: JoinOptions, size: number = DEFAULTS.historySize): ResumePoint | undefined {
  if (after !== undefined && after !== null && typeof after !== "string")
    throw refuse(`after is a message's id, not ${typeof after}.`);
  if (last !== undefined && !(Number.isSafeInteger(last) && last >= 0))
    throw refuse(`last is a whole number from 0, not ${last}.`);
  if (after) return { after: after.slice(0, LONGEST_ID + 1), last: size };
  return last ? { last: Math.min(last, size) } : undefined;
}

/** What a `conn` shows, and where it stages its effects. */
export interface ConnSource extends Sender {
  readonly id: string;
  readonly protocol: Protocol;
  readonly user: string | undefined;
  readonly session: OpenSession;
  readonly isReplay: boolean;
  /** The source of its posts. */
  readonly postSource: string;
  /** `conn.actor`, for this attempt. */
  viewActor(attempt: Attempt): Actor | undefined;
  /** The callback is `onClose`, or an `onTaskEnd` just before it. */
  readonly isClosing: boolean;
  readonly gateway: { id: string; level: number };
}

/** The `conn` of one attempt. It checks each request, and stages it. */
export class AttemptConn implements Conn {
  readonly #source: ConnSource;
  readonly #attempt: Attempt;
  readonly #receivedAt: number;
  #user: string | undefined;
  #actor: Actor | undefined;

  constructor(source: ConnSource, attempt: Attempt, receivedAt: number) {
    this.#receivedAt = receivedAt;
    this.#source = source;
    this.#attempt = attempt;
  }

  get id(): string {
    return this.#source.id;
  }

  get remoteAddress(): string {
    return this.#source.session.peer.address;
  }

  get remotePort(): number {
    return this.#source.session.peer.port;
  }

  get transport(): Transport {
    return this.#source.session.fields.transport;
  }

  get tls(): TlsInfo | undefined {
    return this.#source.session.peer.tls;
  }

  get user(): string | undefined {
    return this.#user ?? this.#source.user;
  }

  get actor(): Actor | undefined {
    this.#actor ??= this.#source.viewActor(this.#attempt);
    return this.#actor;
  }

  get state(): unknown {
    this.#attempt.assertOpen();
    return this.#source.session.state.value;
  }

  set state(value: unknown) {
    this.#attempt.assertOpen();
    this.#source.session.state.value = value;
  }

  send(message: unknown, options?: SendOptions): void {
    this.#attempt.assertOpen();
    const { codec } = this.#source.protocol;
    const encoded = encodeMessage(codec, message);
    if (options?.key === undefined && options?.id === undefined) this.#source.effects.stage(encoded);
    else this.#sendAddressed(encoded, codec.terminator, options);
  }

  write(bytes: Uint8Array, options?: SendOptions): void {
    this.#attempt.assertOpen();
    if (options?.key === undefined && options?.id === undefined)
      this.#source.effects.stage({ op: "raw", bytes: Buffer.from(bytes) });
    else this.#sendAddressed(Buffer.from(bytes), "", options);
  }

  to(target: Target): ActorRecipients<unknown> {
    return recipients(this.#source, this.#attempt, target, this.#source.postSource, this.id);
  }

  close({ code, reason = "" }: { code?: number; reason?: string } = {}): void {
    if (code !== undefined && !isCloseCode(code)) throw refuse(`${code} is no WebSocket close code; try 4000 to 4999.`);
    if (Buffer.byteLength(reason) > LONGEST_CLOSE_REASON) {
      throw refuse(`A WebSocket close reason is ${LONGEST_CLOSE_REASON} bytes at most.`);
    }
    // A replay is outside the order, so it must not discard frames as the connection's own close does.
    if (this.#source.isReplay) this.to({ connection: this.id }).close();
    else this.#stage({ op: "close", reason: "server", code, text: reason || undefined });
  }

  join(group: string, options?: JoinOptions): void {
    const from = options && resumePointOf(options, this.#source.protocol.history?.size);
    if (from) {
      const { protocol, protocolName } = this.#source;
      if (!protocol.history) throw refuse(`A join that resumes needs a history in the protocol ${protocolName}.`);
      this.#needLevel(1, "a join that resumes");
    }
    this.#stage({ op: "join", group: checkName("group", group), from });
  }

  leave(group: string): void {
    this.#stage({ op: "leave", group: checkName("group", group) });
  }

  bind(user: string, options?: { exclusive?: boolean }): void {
    // A login that is replayed, or repeated by a connection that may since have been replaced, must not evict a newer one.
    const isRepeat = user === this.#source.user && this.#source.session.fields.isExclusive;
    const evicts = options?.exclusive && !this.#source.isReplay && !isRepeat;
    const login = { at: this.#receivedAt, connection: this.id };
    this.#stage({
      op: "bind",
      user: checkName("user", user),
      protocol: this.#source.protocolName,
      at: login.at,
      isExclusive: evicts || undefined,
    });
    this.#user = user;
    const to = { protocol: this.#source.protocolName, users: [user], except: [this.id] };
    if (evicts) this.#stage({ op: "kick", to, reason: "replaced", login });
  }

  attach(name: string, options?: { exclusive?: boolean }): void {
    const [source, attempt] = [this.#source, this.#attempt];
    attempt.assertOpen();
    actorOf(source.app, source.protocolName);
    const actor = checkName("actor's name", name);
    if (attempt.attachment || source.session.fields.attachment)
      throw refuse("A connection attaches once. Check conn.actor first.");
    if (source.isClosing) throw refuse("A connection that is closing cannot attach.");
    this.#needLevel(1, "conn.attach");
    // A replay is outside the order, and its connection may have gone.
    if (!source.isReplay)
      attempt.attachment = { actor, at: this.#receivedAt, isExclusive: options?.exclusive === true, epoch: 0 };
  }

  switchMode(mode: string = DEFAULT_MODE): void {
    this.#attempt.assertOpen();
    const { protocol, protocolName } = this.#source;
    if (!modeOf(protocol, mode)) throw refuse(`The protocol ${protocolName} has no mode ${JSON.stringify(mode)}.`);
    this.#attempt.nextMode = mode;
  }

  startTls(): void {
    if (!this.#source.session.peer.canStartTls) {
      throw refuse("startTls needs a connection that is still plaintext, on a listener with tls: { startTls: true }.");
    }
    this.#stageInOrder({ op: "startTls" });
  }

  setTimer(name: string, ms: number): void {
    if (!this.#source.protocol.onTimer)
      throw refuse(`setTimer needs an onTimer in the protocol ${this.#source.protocolName}.`);
    if (!(ms >= 0 && ms <= LONGEST_TIMER_MS))
      throw refuse(`A timer is set for 0 to ${LONGEST_TIMER_MS} ms, not ${ms}.`);
    this.#stageInOrder({ op: "setTimer", name: checkName("timer's name", name), ms });
  }

  clearTimer(name: string): void {
    this.#stageInOrder({ op: "clearTimer", name: checkName("timer's name", name) });
  }

  startTask(name: string, input?: unknown): void {
    if (TRANSPORTS[this.transport].answersOnce)
      throw refuse("An HTTP request gets one response, and cannot have a task. Use sse.");
    this.#needLevel(1, "conn.startTask");
    this.#requestTask(name, serialize(snapshot(input, "input")));
  }

  cancelTask(name: string): void {
    this.#requestTask(name, undefined);
  }

  answer(token: string, value: unknown): void {
    this.#attempt.assertOpen();
    const scoped = askToken(this.#source.protocolName, checkName("token", token));
    const answer = encodeAnswer({
      token: scoped,
      connection: this.id,
      user: this.user,
      actor: this.#source.session.fields.attachment?.actor,
      value: snapshot(value, "answer"),
    });
    this.#source.effects.stage({ op: "answer", token: scoped, answer });
  }

  /** A replay is outside the order, and a connection that is closing has no use for a task. */
  #requestTask(name: string, input: Buffer | undefined): void {
    const { app, protocolName, isReplay, isClosing } = this.#source;
    this.#attempt.assertOpen();
    assertHasTask(app, protocolName, name);
    if (isReplay || isClosing) return;
    this.#attempt.tasks ??= [];
    this.#attempt.tasks.push({ name, input, trace: encodeTrace(activeSpan()) });
  }

  /** Each effect names the level from which gateways can perform it. */
  #needLevel(needed: number, what: string): void {
    const { id, level } = this.#source.gateway;
    if (level < needed)
      throw new HalfsyncError("HS_OLD_GATEWAY", `The gateway ${id} is too old for ${what}. Replace it.`);
  }

  #sendAddressed(message: Encoded, terminator: string, options: SendOptions): void {
    const to = { protocol: this.#source.protocolName, connections: [this.id] };
    this.#source.effects.stageSend(to, message, terminator, options, this.id);
  }

  /** For a command that changes the connection's waiting events, which a replay must leave alone. */
  #stageInOrder(command: Command): void {
    if (!this.#source.isReplay) this.#stage(command);
  }

  #stage(command: Command): void {
    this.#attempt.assertOpen();
    this.#source.effects.stage(command);
  }
}
