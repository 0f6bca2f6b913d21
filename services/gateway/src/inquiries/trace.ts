import {
  type Address,
  type Findings,
  messagesOf,
  type Parcel,
  parseConnectionId,
  type TracedBytes,
} from "@halfsync/broker";
import type { Connection } from "../connections/connection.ts";
import type { Gateway } from "../connections/gateway.ts";
import type { Lane, Tap } from "../connections/lane.ts";

/** A trace that nobody has collected for this long ends. */
const LAPSE_MS = 5000;
/** What a trace keeps between two collections. The rest is only counted. */
const ROOM = { bytes: 2 ** 16, pieces: 500 };

/** One operator's watch on some connections of one protocol. */
class Trace {
  cancelLapse = () => {};
  readonly #gateway: Gateway;
  readonly #numbers: number[];
  readonly #users: string[];
  /** A connection that is closing no longer has its user, but its last bytes matter most. */
  readonly #known = new WeakSet<Connection>();
  #seen: TracedBytes[] = [];
  #kept = 0;
  #skipped = 0;

  constructor(gateway: Gateway, { connections = [], users = [] }: Address) {
    this.#gateway = gateway;
    this.#numbers = connections.map(parseConnectionId).flatMap((id) => (id.gateway === gateway.id ? id.number : []));
    this.#users = users;
  }

  covers(connection: Connection): boolean {
    const user = connection.presenceIfAny?.user;
    if (user !== undefined && this.#users.includes(user)) this.#known.add(connection);
    else if (connection.isPresent) this.#known.delete(connection);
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

  collect(): Omit<Findings["trace"], "online"> {
    const collected = { seen: this.#seen, skipped: this.#skipped };
    this.#seen = [];
    this.#kept = this.#skipped = 0;
    return collected;
  }
}

/** A lane has one only while some trace lasts. */
class Traces implements Tap {
  readonly byName = new Map<string, Trace>();

  onRead(connection: Connection, bytes: Buffer): void {
    for (const trace of this.byName.values()) if (trace.covers(connection)) trace.note(connection, "in", bytes);
  }

  onSend(connection: Connection, parcel: Parcel): void {
    for (const trace of this.byName.values()) {
      if (!connection.isWritable || !trace.covers(connection)) continue;
      const pieces = connection.link.transport === "tcp" ? [parcel] : messagesOf(parcel);
      for (const { bytes } of pieces) trace.note(connection, "out", bytes);
    }
  }
}

/** Begins or prolongs a trace, and hands over what it has seen. */
export function collectTrace(gateway: Gateway, lanes: Lane[], { trace: name, to }: { trace: string; to: Address }) {
  const collected = lanes.map((lane) => {
    const traces = lane.tap instanceof Traces ? lane.tap : new Traces();
    const trace = traces.byName.get(name) ?? new Trace(gateway, to);
    lane.tap = traces;
    traces.byName.set(name, trace);
    for (const user of to.users ?? []) for (const connection of lane.users.get(user) ?? []) trace.covers(connection);
    trace.cancelLapse();
    trace.cancelLapse = gateway.clock.after(LAPSE_MS, () => {
      traces.byName.delete(name);
      if (traces.byName.size === 0) lane.tap = undefined;
    });
    return trace.collect();
  });
  return {
    seen: collected.flatMap(({ seen }) => seen),
    skipped: collected.reduce((sum, { skipped }) => sum + skipped, 0),
  };
}
