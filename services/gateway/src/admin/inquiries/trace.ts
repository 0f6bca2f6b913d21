import type { Clock } from "@halfsync/host/clock";
import {
  type Address,
  ANY_PROTOCOL,
  type EncodedMessages,
  eachMessage,
  type InquiryResults,
  parseConnectionId,
  type TracedBytes,
} from "@halfsync/wire";
import { TRACE_LAPSE_MS } from "@halfsync/wire/limits";
import type { Connection, Tap } from "../../connection/connection.ts";
import type { Membership } from "../../delivery/membership.ts";

/** What traces need of a gateway. */
export interface TracedGateway {
  readonly id: string;
  readonly clock: Clock;
  readonly membership: Membership;
  tap: Tap | undefined;
}

/** What a trace keeps between two collections. The rest is only counted. */
const ROOM = { bytes: 2 ** 16, pieces: 500 };

/** One operator's watch on some connections. */
class Trace {
  cancelLapse = () => {};
  readonly #gateway: TracedGateway;
  readonly #protocol: string;
  readonly #numbers: number[];
  readonly #users: string[];
  readonly #actors: string[];
  /** A connection that is closing no longer has its user or actor, but its last bytes matter most. */
  readonly #known = new WeakSet<Connection>();
  #seen: TracedBytes[] = [];
  #kept = 0;
  #skipped = 0;

  constructor(gateway: TracedGateway, { protocol, connections = [], users = [], actors = [] }: Address) {
    this.#gateway = gateway;
    this.#numbers = connections.map(parseConnectionId).flatMap((id) => (id.gateway === gateway.id ? id.number : []));
    this.#users = users;
    this.#actors = actors;
    this.#protocol = protocol;
  }

  covers(connection: Connection): boolean {
    if (this.#protocol !== ANY_PROTOCOL && this.#protocol !== connection.served.name) return false;
    const { user = "", actor = "" } = this.#gateway.membership.of(connection) ?? {};
    if (this.#users.includes(user) || this.#actors.includes(actor)) this.#known.add(connection);
    else if (connection.isWanted) this.#known.delete(connection);
    return this.#known.has(connection) || this.#numbers.includes(connection.number);
  }

  note(connection: Connection, direction: TracedBytes["direction"], bytes: Buffer): void {
    const kept = this.#seen.length < ROOM.pieces ? Math.min(bytes.length, ROOM.bytes - this.#kept) : 0;
    if (kept === 0 && (bytes.length > 0 || this.#seen.length >= ROOM.pieces)) {
      this.#skipped += bytes.length;
      return;
    }
    this.#kept += kept;
    const base64 = bytes.toString("base64", 0, kept);
    this.#seen.push({
      at: this.#gateway.clock.now(),
      connection: connection.id,
      direction,
      size: bytes.length,
      base64,
    });
  }

  collect(): Omit<InquiryResults["trace"], "online"> {
    const collected = { seen: this.#seen, skipped: this.#skipped };
    this.#seen = [];
    this.#kept = this.#skipped = 0;
    return collected;
  }
}

/** A gateway's running traces. The gateway has no tap while there are none. */
class Traces implements Tap {
  readonly byName = new Map<string, Trace>();

  onRead(connection: Connection, bytes: Buffer): void {
    for (const trace of this.byName.values()) if (trace.covers(connection)) trace.note(connection, "in", bytes);
  }

  onSend(connection: Connection, messages: EncodedMessages): void {
    for (const trace of this.byName.values()) {
      if (!connection.isWritable || !trace.covers(connection)) continue;
      const pieces = connection.link.capabilities.carriesMessages ? eachMessage(messages) : [messages];
      for (const { bytes } of pieces) trace.note(connection, "out", bytes);
    }
  }
}

/** Begins or prolongs a trace of the connections that are `online`, and hands over what it has seen. */
export function collectTrace(
  gateway: TracedGateway,
  online: Connection[],
  { trace: name, to }: { trace: string; to: Address },
) {
  const traces = gateway.tap instanceof Traces ? gateway.tap : new Traces();
  const trace = traces.byName.get(name) ?? new Trace(gateway, to);
  gateway.tap = traces;
  traces.byName.set(name, trace);
  for (const connection of online) trace.covers(connection);
  trace.cancelLapse();
  trace.cancelLapse = gateway.clock.after(TRACE_LAPSE_MS, () => {
    traces.byName.delete(name);
    if (traces.byName.size === 0) gateway.tap = undefined;
  });
  return trace.collect();
}
