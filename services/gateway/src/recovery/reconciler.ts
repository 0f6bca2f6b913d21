import type { ConnectionBlob, Inventory, RepairPort } from "@halfsync/broker";
import { asBuffer, decodeRecord, decodeSession, encodeRecord, isOwedClose, stateBytesOf } from "@halfsync/wire";
import { Connection, type ConnectionOwner } from "../connection/connection.ts";
import type { ProtocolState } from "../connection/protocol-state.ts";
import type { Logins } from "../delivery/logins.ts";
import type { Tasks } from "../delivery/tasks.ts";
import { closedLink } from "./closed-link.ts";

const STEP = { connections: 1000, bytes: 2 ** 19 };
const RETRY_MS = 250;

interface Owner extends ConnectionOwner {
  readonly protocols: ReadonlyMap<string, ProtocolState>;
  readonly connections: ReadonlyMap<number, Connection>;
  readonly tasks: Tasks;
  readonly isStopping: boolean;
  add(connection: Connection): void;
  endTurnSoon(): void;
}

/**
 * Brings a broker that has lost writes back in line with the gateway, which is the authority on its own connections.
 *
 * 1. Each connection is stated again between two of its runs: its record, its attachment and its exclusive login.
 * 2. What the broker has and the gateway does not is ended: a session gets its close again, and a task is stopped.
 * 3. When neither is left to do, the broker's counts of state are set right.
 *
 * Such a broker also runs again the batches whose commits it lost. Each of those casts doubt on its connections anew.
 */
export class Reconciler {
  readonly #owner: Owner;
  readonly #port: RepairPort;
  readonly #logins: Logins;
  /** The connections to state again, and those of them that must first finish a run or close. */
  readonly #due = new Set<Connection>();
  readonly #busy = new Set<Connection>();
  #isRestating = false;
  #isClosing = false;

  constructor(owner: Owner, port: RepairPort, logins: Logins) {
    this.#owner = owner;
    this.#port = port;
    this.#logins = logins;
  }

  onInventory({ isAfterLoss, isCurrent, sessions, tasks, stateBytes }: Inventory): void {
    const { connections, isStopping, log } = this.#owner;
    if (isAfterLoss) {
      log.warn({ connections: connections.size }, "Redis has lost writes; stating this gateway's connections again");
      for (const connection of connections.values()) this.#doubt(connection);
    }
    for (const [protocol, id] of tasks) this.#owner.tasks.stopIfUnknown(protocol, id);
    // A stopping gateway leaves the closes of its abandoned connections to the reaper.
    if (isStopping) return;
    const gone = sessions.filter((number) => !connections.has(number));
    if (gone.length > 0) void this.#closeAgain(gone);
    else if (isCurrent && this.#due.size + this.#busy.size === 0) this.#recount(stateBytes);
  }

  /** A worker has reported on a run that the gateway had already seen finished. */
  onRepeatedRun(connection: Connection | undefined): void {
    if (connection) this.#doubt(connection);
    this.#port.takeInventory();
  }

  /** The connection's run has ended, or the connection itself. */
  onIdle(connection: Connection): void {
    if (this.#busy.size > 0 && this.#busy.delete(connection)) this.#doubt(connection);
  }

  /** States some connections again. Call it just before batches are sent, when even a busy connection has no run in flight. */
  flush(): void {
    if (this.#due.size === 0 || this.#isRestating) return;
    const [stated, records]: [Connection[], ConnectionBlob[]] = [[], []];
    let bytes = 0;
    for (const connection of this.#due) {
      if (stated.length === STEP.connections || bytes >= STEP.bytes) break;
      this.#due.delete(connection);
      const record = this.#takeRecord(connection);
      if (!record) continue;
      stated.push(connection);
      records.push([connection.number, record]);
      bytes += record.length;
    }
    if (stated.length > 0) void this.#restate(stated, records);
    else this.#port.takeInventory();
  }

  #doubt(connection: Connection): void {
    this.#due.add(connection);
    this.#owner.endTurnSoon();
  }

  /** Undefined if the connection has no record to state, or not yet. */
  #takeRecord(connection: Connection): Buffer | undefined {
    const { number, run, served, session } = connection;
    if (!this.#owner.connections.has(number)) return undefined;
    if (run.batch !== 0) return void this.#busy.add(connection);
    const { bytes } = session;
    const fields = decodeSession(bytes);
    // If its close was lost, an inventory shows that once it has gone.
    if (fields.phase === "closed") this.#busy.add(connection);
    if (!isOwedClose(fields)) return undefined;
    session.replace(bytes);
    return encodeRecord(served.name, bytes);
  }

  async #restate(connections: Connection[], records: ConnectionBlob[]): Promise<void> {
    this.#isRestating = true;
    const [areStored, areEvicted] = await Promise.all([
      this.#port.restate(records),
      this.#logins.evictAgain(connections),
    ]);
    const isDone = areStored && areEvicted;
    for (const connection of connections) {
      if (!isDone) this.#due.add(connection);
      // The worker runs `onAttach` for this event only if the actor does not know the connection.
      else if (connection.actor !== undefined && connection.phase === "open") connection.raise("attach");
    }
    this.#owner.clock.after(isDone ? 0 : RETRY_MS, () => {
      this.#isRestating = false;
      this.#owner.endTurnSoon();
    });
  }

  /** A connection that still has a run in the broker is left until a worker reports on that. */
  async #closeAgain(gone: number[]): Promise<void> {
    if (this.#isClosing) return this.#port.takeInventory();
    this.#isClosing = true;
    const owner = this.#owner;
    for await (const [number, record] of this.#port.readIdleRecords(gone)) {
      const { protocol, session } = decodeRecord(asBuffer(record));
      const served = owner.protocols.get(protocol);
      if (owner.isStopping || !served) continue;
      const { transport, peer, attachment } = decodeSession(session);
      const connection = new Connection(owner, number, served, closedLink(transport), JSON.parse(peer));
      connection.session.replace(session);
      connection.actor = attachment?.actor;
      owner.add(connection);
      connection.onClosed();
      this.#port.takeInventory();
    }
    this.#isClosing = false;
  }

  /** Each count must be what the closes of the protocol's connections will take away from it. */
  #recount(counted: Inventory["stateBytes"]): void {
    const differences = new Map(counted.map(([protocol, bytes]) => [protocol, -bytes]));
    for (const { served, session } of this.#owner.connections.values()) {
      const { bytes } = session;
      differences.set(
        served.name,
        (differences.get(served.name) ?? 0) + stateBytesOf(decodeSession(bytes), bytes.length),
      );
    }
    const wrong = [...differences].filter(([, bytes]) => bytes !== 0);
    if (wrong.length > 0) void this.#port.correctCounts(wrong);
  }
}
