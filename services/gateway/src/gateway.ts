import { type App, protocolOf, type UpgradeRequest } from "@halfsync/app";
import type { Audit, Broker, GatewayListener, GatewayPort, Located } from "@halfsync/broker";
import { BrokerClient } from "@halfsync/client";
import { HalfsyncError } from "@halfsync/errors";
import type { Log } from "@halfsync/host";
import type { Clock } from "@halfsync/host/clock";
import { notePassedBytes } from "@halfsync/host/v8";
import { decodeEntry, type Entry, type Peer, type Trace } from "@halfsync/wire";
import { answerInquiry } from "./admin/inquiries/answer.ts";
import { Connection, type ConnectionOwner, type Tap } from "./connection/connection.ts";
import { IdleTimeout } from "./connection/idle-timeout.ts";
import type { Link } from "./connection/link.ts";
import { ProtocolState } from "./connection/protocol-state.ts";
import { EffectApplier } from "./delivery/effects.ts";
import { Logins } from "./delivery/logins.ts";
import { Membership } from "./delivery/membership.ts";
import { Receipts } from "./delivery/receipts.ts";
import { Tasks } from "./delivery/tasks.ts";
import { ConnectionLimit } from "./flow-control/connection-limit.ts";
import { InputLimit } from "./flow-control/input-limit.ts";
import { OutputLimit } from "./flow-control/output-limit.ts";
import { Resumes } from "./history/resumes.ts";
import { Reconciler } from "./recovery/reconciler.ts";
import { Batcher } from "./scheduling/batcher.ts";
import { FanOut } from "./scheduling/fan-out.ts";
import { RunNotes } from "./scheduling/run-notes.ts";
import type { GatewayStats } from "./stats.ts";

const SWEEP_MS = 50;

export interface GatewayOptions {
  app: App;
  broker: Broker;
  clock: Clock;
  log: Log;
  stats: GatewayStats;
  maxConnections: number;
  /** The limit for input, and as much again for output. */
  maxBufferedBytes: number;
  /** It was given up for dead, and has dropped its sockets. Only a new gateway, with a new id, can go on. */
  onReaped(): void;
  /** An operator has asked it to drain over this time. */
  onDrainRequested?(overMs: number): void;
}

/**
 * The async layer without its sockets: transports hand it links. Each turn of the loop ends with one write for each
 * connection that has output, and one call to the broker with every connection that has events.
 */
export class Gateway implements ConnectionOwner, GatewayListener {
  readonly id: string;
  readonly clock: Clock;
  readonly log: Log;
  readonly port: GatewayPort;
  readonly protocols: ReadonlyMap<string, ProtocolState>;
  /** By number. A connection that has ended stays here until its close is committed. */
  readonly connections = new Map<number, Connection>();
  readonly connectionLimit: ConnectionLimit;
  readonly inputLimit: InputLimit;
  readonly outputLimit: OutputLimit;
  readonly membership: Membership;
  readonly receipts: Receipts;
  readonly fanOut = new FanOut();
  readonly batcher: Batcher;
  readonly resumes: Resumes;
  readonly tasks: Tasks;
  /** Set only while an operator traces. */
  tap: Tap | undefined;
  readonly #options: GatewayOptions;
  readonly #effects: EffectApplier;
  readonly #idleTimeout: IdleTimeout;
  readonly #notes: RunNotes;
  readonly #reconciler: Reconciler | undefined;
  /** Set when its shutdown begins. */
  isStopping = false;
  #cancelSweep: () => void;
  #flushDue: Connection[] = [];
  #lastNumber = 0;
  #isTurnEnding = false;
  #isHalted = false;

  constructor(options: GatewayOptions) {
    const { app, clock, stats } = options;
    const served = Object.keys(app.protocols).map(
      (name) => new ProtocolState(name, protocolOf(app, name), stats.of(name)),
    );
    this.#options = options;
    this.clock = clock;
    this.log = options.log;
    this.protocols = new Map(served.map((each) => [each.name, each]));
    const names = [...this.protocols.keys()];
    this.connectionLimit = new ConnectionLimit(options.maxConnections, names, (name) => stats.of(name).handshaking);
    this.inputLimit = new InputLimit(options.maxBufferedBytes, names, clock);
    this.outputLimit = new OutputLimit(options.maxBufferedBytes, clock);
    this.port = options.broker.gateway(this);
    this.id = this.port.id;
    this.membership = new Membership(this.port, this.connections);
    this.receipts = new Receipts(this.port);
    this.batcher = new Batcher(this.port, served, clock, this.fanOut, () => this.endTurnSoon());
    this.resumes = new Resumes(this.port.history, this.outputLimit, options.maxBufferedBytes, () => this.endTurnSoon());
    this.tasks = new Tasks(this.port, this.connections, options.maxBufferedBytes / 4);
    const client = new BrokerClient(options.broker);
    this.#notes = new RunNotes(this.port, client);
    const logins = new Logins(this.membership, client, this.log);
    this.#effects = new EffectApplier(this, logins, (inquiry) =>
      answerInquiry(this, inquiry, options.onDrainRequested),
    );
    this.#reconciler = this.port.repairs && new Reconciler(this, this.port.repairs, logins);
    this.#idleTimeout = new IdleTimeout(served, (connection) => this.tasks.runsFor(connection));
    this.#cancelSweep = clock.after(SWEEP_MS, () => this.#sweep());
  }

  get users(): Membership["users"] {
    return this.membership.users;
  }

  /** Takes on a connection, unless there is no room for it. A WebSocket comes with its request to upgrade. */
  accept(
    protocol: string,
    link: Link,
    peer: Peer,
    upgrade?: UpgradeRequest,
    trace: Trace = "",
  ): Connection | undefined {
    const served = this.protocols.get(protocol) as ProtocolState;
    const isFull =
      this.connectionLimit.roomFor(protocol) <= 0 ||
      served.stats.connections - served.stats.udpPeers >= (served.protocol.maxConnections ?? Infinity);
    if ((isFull && !link.room) || this.#isHalted) {
      served.stats.refused++;
      return undefined;
    }
    const connection = new Connection(this, ++this.#lastNumber, served, link, peer);
    this.add(connection);
    served.stats.accepted++;
    if (upgrade) connection.raise("upgrade", JSON.stringify(upgrade), trace);
    connection.raise("open", "", trace);
    return connection;
  }

  /** From now on it queues nothing, and ignores commits. */
  halt(): void {
    this.#isHalted = true;
    this.#cancelSweep();
  }

  onRunReady(connection: Connection): void {
    this.batcher.add(connection);
    this.endTurnSoon();
  }

  onFlushDue(connection: Connection): void {
    this.#flushDue.push(connection);
    this.endTurnSoon();
  }

  onDrained(connection: Connection): void {
    this.resumes.onDrained(connection);
    if (this.tasks.onDrained(connection)) this.endTurnSoon();
  }

  onStopped(connection: Connection): void {
    this.tasks.stopAll(connection);
  }

  onOffline(connection: Connection): void {
    this.membership.remove(connection);
  }

  onClosed(connection: Connection): void {
    if (this.connections.delete(connection.number)) this.connectionLimit.count(connection, -1);
    this.#reconciler?.onIdle(connection);
  }

  onRoom(): void {
    this.endTurnSoon();
  }

  onEntry(blob: Buffer): void {
    if (this.#isHalted) return;
    notePassedBytes(blob.length);
    const entry = this.#decode(blob);
    if (!entry) return;
    const now = { wall: this.clock.now(), monotonic: this.clock.monotonic() };
    this.batcher.onEntry(entry);
    for (const { connection: number, reached, isFinished, session, effects } of entry.runs) {
      const connection = this.connections.get(number);
      if (entry.batch === 0) {
        this.#effects.apply(effects, connection);
      } else if (connection?.run.batch === entry.batch) {
        connection.onCommitted(reached, session, now);
        this.#effects.apply(effects, connection);
        if (!isFinished) continue;
        connection.session.settle();
        this.batcher.finishRun(connection, reached, now.monotonic);
        this.#reconciler?.onIdle(connection);
      } else {
        // A Redis that lost writes can have a run handled twice. Only what it asks of others is left to do.
        this.#effects.apply(effects, undefined);
        if (number !== 0) this.#reconciler?.onRepeatedRun(connection);
      }
    }
  }

  onLocated(answers: Located[]): void {
    for (const answer of answers) this.resumes.locator.onLocated(answer);
  }

  awaited() {
    return { hasBatches: this.batcher.inFlight.size > 0, tasks: this.tasks.running };
  }

  onAudit({ last, batches, lostTasks, receipts, inventory }: Audit): void {
    if (this.#isHalted) return;
    const requeued = this.batcher.requeueLost(last, new Set(batches), (each) => this.#reconciler?.onIdle(each));
    this.#options.stats.batchesRequeued += requeued;
    for (const id of lostTasks) this.tasks.fail(id);
    this.receipts.settleForgotten(receipts);
    if (inventory?.isAfterLoss) this.#notes.sayAgain();
    if (inventory) this.#reconciler?.onInventory(inventory);
  }

  onReaped(): void {
    this.log.error({ connections: this.connections.size }, "this gateway was given up for dead; dropping its sockets");
    this.halt();
    for (const connection of this.connections.values()) connection.abort("gateway-lost");
    this.#options.onReaped();
  }

  add(connection: Connection): void {
    this.connections.set(connection.number, connection);
    this.connectionLimit.count(connection, 1);
    connection.served.stats.connections++;
  }

  /** Exiting would drop every socket, and the next process would be no newer. */
  #decode(blob: Buffer): Entry | undefined {
    try {
      return decodeEntry(blob);
    } catch (error) {
      this.#options.stats.unreadableEntries++;
      const message = "cannot read what a worker has sent, so the connections concerned wait; upgrade this gateway";
      this.log.error(
        { code: "HS_BAD_FORMAT", error: error instanceof HalfsyncError ? error.message : undefined },
        message,
      );
      return undefined;
    }
  }

  #sweep(): void {
    this.#cancelSweep = this.clock.after(SWEEP_MS, () => this.#sweep());
    this.inputLimit.sweep();
    this.outputLimit.sweep();
    this.#notes.sweep(this.batcher.inFlight, this.clock.monotonic());
    this.resumes.sweep();
    this.#idleTimeout.sweep(this.connections, this.clock.monotonic());
    this.port.setCongested(this.outputLimit.isFull);
  }

  endTurnSoon(): void {
    if (this.#isTurnEnding) return;
    this.#isTurnEnding = true;
    setImmediate(() => this.#endTurn());
  }

  #endTurn(): void {
    // What is ready leaves first, so that workers are busy while the sockets are written.
    this.#send();
    const isResuming = this.resumes.flush();
    for (const connection of this.#flushDue) {
      connection.flush();
      // A link may go on to its next request at once, so it is told from outside its connection.
      if (connection.isSettled) connection.link.onSettled?.();
      connection.onFlushed();
    }
    this.#flushDue = [];
    this.tasks.flush();
    this.port.setCongested(this.outputLimit.isFull);
    this.#isTurnEnding = false;
    if (isResuming) this.endTurnSoon();
    this.#send();
  }

  #send(): void {
    if (this.#isHalted) return;
    this.#reconciler?.flush();
    this.batcher.flush();
  }
}
