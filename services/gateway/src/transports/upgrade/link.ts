import type { Socket } from "node:net";
import type { Listen, UpgradeRequest, UpgradeVerdict } from "@halfsync/app";
import type { CheckedResponse } from "@halfsync/codecs/http";
import { type EncodedMessages, type Peer, traceOfHeaders } from "@halfsync/wire";
import type { CloseOptions } from "../../connection/link.ts";
import type { ProtocolState } from "../../connection/protocol-state.ts";
import type { TransportContext } from "../context.ts";
import { countFailedHandshake, HANDSHAKE_MS, logRefusal, NO_ROOM } from "../handshakes.ts";
import { plainResponse, refusalOf } from "../http/messages.ts";
import { SocketLink } from "../socket-link.ts";

/** What the links of one listener share. */
export interface UpgradeListener {
  readonly context: TransportContext;
  readonly protocol: string;
  readonly options: Listen;
}

export type Acceptance = Exclude<UpgradeVerdict, { status: number }>;

/** A link that begins with an HTTP request, which `onUpgrade` accepts or refuses: a WebSocket or an event stream. */
export abstract class UpgradeLink extends SocketLink {
  readonly listener: UpgradeListener;
  #state: "asking" | "open" | "over" = "asking";
  #deadline: NodeJS.Timeout | undefined;
  /** The subprotocols that a verdict may choose from. */
  #offered: string[] | undefined;

  constructor(socket: Socket, listener: UpgradeListener) {
    super(socket);
    this.listener = listener;
  }

  /** Is called once in each `pingIntervalMs`. */
  abstract ping(): void;
  protected abstract acceptanceBytes(acceptance: Acceptance): Buffer;
  protected abstract refusalBytes(response: CheckedResponse): Buffer;
  protected abstract messageBytes(outgoing: EncodedMessages[]): Buffer;
  protected abstract closeBytes(options: CloseOptions): Buffer;

  /** The request has been accepted, and the link has not ended. */
  protected get isOpen(): boolean {
    return this.#state === "open";
  }

  /** Makes it a connection, if there is room, and has its request decided on. */
  start(peer: Peer, request: UpgradeRequest): void {
    const { context, protocol: name } = this.listener;
    const gateway = context.gateway();
    const { protocol } = gateway.protocols.get(name) as ProtocolState;
    if (protocol.onUpgrade && !context.isReady()) {
      logRefusal(context.host.log, name, peer, "Redis is away, so onUpgrade cannot be asked");
      context.stats.of(name).failedLogins.add(1);
      return this.refuse(plainResponse(503));
    }
    this.connection = gateway.accept(name, this, peer, protocol.onUpgrade && request, traceOfHeaders(request.headers));
    if (!this.connection) {
      logRefusal(context.host.log, name, peer, NO_ROOM);
      return this.refuse(refusalOf(protocol));
    }
    if (!protocol.onUpgrade) return this.upgrade({});
    this.#offered = request.subprotocols;
    const ms = Math.min(HANDSHAKE_MS, protocol.timeoutMs ?? Infinity);
    this.#deadline = setTimeout(() => {
      countFailedHandshake(context, name, peer, `onUpgrade did not answer in ${ms} ms`);
      context.stats.of(name).failedLogins.add(1);
      this.refuse(plainResponse(504));
      this.connection?.hangUp({ reason: "error" });
    }, ms);
  }

  upgrade(verdict: UpgradeVerdict): void {
    const { connection } = this;
    if (this.#state !== "asking" || !connection) return;
    const { context, protocol } = this.listener;
    const why = faultOf(verdict, this.#offered);
    // A worker answers 500 for an onUpgrade that throws.
    if (why !== undefined || ("status" in verdict && verdict.status >= 500))
      connection.served.stats.failedLogins.add(1);
    else connection.served.stats.decidedLogins++;
    if (why !== undefined) {
      context.host.log.error({ protocol, why }, "onUpgrade's verdict is not valid");
      this.refuse(plainResponse(500));
      connection.hangUp({ reason: "error" });
    } else if ("status" in verdict) {
      logRefusal(context.host.log, protocol, connection.session.peer, `onUpgrade gave a ${verdict.status}`);
      this.refuse(plainResponse(verdict.status, undefined, verdict.headers));
    } else {
      this.#enter("open");
      this.writeBytes(this.acceptanceBytes(verdict));
    }
  }

  override write(outgoing: EncodedMessages[], onWritten?: (isWritten: boolean) => void): Uint8Array | undefined {
    return this.isOpen ? this.writeBytes(this.messageBytes(outgoing), onWritten) : void onWritten?.(false);
  }

  override end(options: CloseOptions): void {
    if (!this.isOpen) return this.refuse(plainResponse(503));
    this.#enter("over");
    this.writeBytes(this.closeBytes(options));
    super.end();
  }

  override onClosed(): void {
    this.#enter("over");
    super.onClosed();
  }

  /** Answers the request and closes, unless it has had its response. */
  protected refuse(response: CheckedResponse): void {
    if (this.#state !== "asking") return;
    this.#enter("over");
    this.writeBytes(this.refusalBytes(response));
    super.end();
  }

  /** A peer that only listens is not idle, unless the app has said what silence means. */
  protected onSignOfLife(assembling: number): void {
    const protocol = this.connection?.served.protocol;
    if (protocol?.idleTimeoutMs === undefined && !protocol?.onIdle) this.connection?.onAssembling(assembling);
  }

  #enter(state: "open" | "over"): void {
    clearTimeout(this.#deadline);
    this.#state = state;
    this.#deadline = this.#offered = undefined;
  }
}

/** What is wrong with a verdict, which is whatever `onUpgrade` chose to return. */
function faultOf(verdict: UpgradeVerdict, offered: string[] = []): string | undefined {
  if ("status" in verdict) {
    const { status } = verdict;
    return Number.isInteger(status) && status >= 400 && status < 600 ? undefined : "a status must be from 400 to 599";
  }
  const isOffered = verdict.subprotocol === undefined || offered.includes(verdict.subprotocol);
  return isOffered ? undefined : "the client did not offer that subprotocol";
}
