import {
  type Conn,
  encodeMessage,
  modeOf,
  type Recipients,
  type SendOptions,
  type Target,
  type TlsInfo,
  type Transport,
} from "@halfsync/app";
import { askToken, checkName, encodeAnswer } from "@halfsync/broker";
import { HalfsyncError } from "@halfsync/errors";
import { LONGEST_TIMER_MS } from "@halfsync/host/clock";
import type { Attempt } from "./attempt.ts";
import type { ConnectionRun } from "./connection-run.ts";
import type { Command, Encoded } from "./outbox.ts";
import { recipients } from "./recipients.ts";
import { snapshot } from "./snapshot.ts";

const LONGEST_CLOSE_REASON = 123;

/** RFC 6455, section 7.4: 1004 to 1006 may not be sent, and 1015 to 2999 are reserved. */
const isCloseCode = (code: number) =>
  Number.isInteger(code) &&
  ((code >= 1000 && code <= 1014 && (code < 1004 || code > 1006)) || (code >= 3000 && code < 5000));

const refuse = (message: string) => new HalfsyncError("HS_BAD_ARGUMENT", message);

/** The `conn` of one attempt. It checks each request, and stages it. */
export class AttemptConn implements Conn {
  readonly #run: ConnectionRun;
  readonly #attempt: Attempt;
  #user: string | undefined;

  constructor(run: ConnectionRun, attempt: Attempt) {
    this.#run = run;
    this.#attempt = attempt;
  }

  get id(): string {
    return this.#run.id;
  }

  get remoteAddress(): string {
    return this.#run.session.peer.address;
  }

  get remotePort(): number {
    return this.#run.session.peer.port;
  }

  get transport(): Transport {
    return this.#run.session.fields.transport;
  }

  get tls(): TlsInfo | undefined {
    return this.#run.session.peer.tls;
  }

  get user(): string | undefined {
    return this.#user ?? this.#run.user;
  }

  get state(): unknown {
    this.#attempt.assertOpen();
    return this.#run.session.state;
  }

  set state(value: unknown) {
    this.#attempt.assertOpen();
    this.#run.session.state = value;
  }

  send(message: unknown, options?: SendOptions): void {
    this.#attempt.assertOpen();
    const { codec } = this.#run.protocol;
    const encoded = encodeMessage(codec, message);
    if (options?.key === undefined) this.#run.outbox.stage(encoded);
    else this.#sendKeyed(encoded, codec.terminator, options.key);
  }

  write(bytes: Uint8Array, options?: SendOptions): void {
    this.#attempt.assertOpen();
    if (options?.key === undefined) this.#run.outbox.stage({ op: "raw", bytes: Buffer.from(bytes) });
    else this.#sendKeyed(Buffer.from(bytes), "", options.key);
  }

  to(target: Target): Recipients<unknown> {
    return recipients(this.#run, this.#attempt, target, this.id);
  }

  close({ code, reason = "" }: { code?: number; reason?: string } = {}): void {
    if (code !== undefined && !isCloseCode(code)) throw refuse(`${code} is no WebSocket close code; try 4000 to 4999.`);
    if (Buffer.byteLength(reason) > LONGEST_CLOSE_REASON) {
      throw refuse(`A WebSocket close reason is ${LONGEST_CLOSE_REASON} bytes at most.`);
    }
    // A replay is outside the order, so it must not discard frames as the connection's own close does.
    if (this.#run.isReplay) this.to({ connection: this.id }).close();
    else this.#stage({ op: "close", reason: "server", code, text: reason || undefined });
  }

  join(group: string): void {
    this.#stage({ op: "join", group: checkName("group", group) });
  }

  leave(group: string): void {
    this.#stage({ op: "leave", group: checkName("group", group) });
  }

  bind(user: string, options?: { exclusive?: boolean }): void {
    this.#stage({ op: "bind", user: checkName("user", user) });
    this.#user = user;
    // A login that is replayed, or repeated by a connection that may since have been replaced, must not evict a newer one.
    const isRepeat = user === this.#run.user && this.#run.session.fields.isExclusive;
    if (!options?.exclusive || this.#run.isReplay || isRepeat) return;
    const to = { protocol: this.#run.protocolName, users: [user], except: [this.id] };
    this.#stage({ op: "kick", to, reason: "replaced" });
  }

  switchMode(mode = "default"): void {
    this.#attempt.assertOpen();
    const { protocol, protocolName } = this.#run;
    if (!modeOf(protocol, mode)) throw refuse(`The protocol ${protocolName} has no mode ${JSON.stringify(mode)}.`);
    this.#run.nextMode = mode;
  }

  startTls(): void {
    if (!this.#run.session.peer.canStartTls) {
      throw refuse("startTls needs a connection that is still plaintext, on a listener with tls: { startTls: true }.");
    }
    this.#stageInOrder({ op: "startTls" });
  }

  setTimer(name: string, ms: number): void {
    if (!this.#run.protocol.onTimer)
      throw refuse(`setTimer needs an onTimer in the protocol ${this.#run.protocolName}.`);
    if (!(ms >= 0 && ms <= LONGEST_TIMER_MS))
      throw refuse(`A timer is set for 0 to ${LONGEST_TIMER_MS} ms, not ${ms}.`);
    this.#stageInOrder({ op: "setTimer", name: checkName("timer's name", name), ms });
  }

  clearTimer(name: string): void {
    this.#stageInOrder({ op: "clearTimer", name: checkName("timer's name", name) });
  }

  answer(token: string, value: unknown): void {
    this.#attempt.assertOpen();
    const scoped = askToken(this.#run.protocolName, checkName("token", token));
    const answer = encodeAnswer({
      token: scoped,
      connection: this.id,
      user: this.user,
      value: snapshot(value, "answer"),
    });
    this.#run.outbox.stage({ op: "answer", token: scoped, answer });
  }

  #sendKeyed(message: Encoded, terminator: string, key: string): void {
    const to = { protocol: this.#run.protocolName, connections: [this.id] };
    this.#run.outbox.stagePost(to, message, terminator, key, this.id);
  }

  /** For a command that changes the connection's waiting events, which a replay must leave alone. */
  #stageInOrder(command: Command): void {
    if (!this.#run.isReplay) this.#stage(command);
  }

  #stage(command: Command): void {
    this.#attempt.assertOpen();
    this.#run.outbox.stage(command);
  }
}
