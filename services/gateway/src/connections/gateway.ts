import { type App, protocolOf, type UpgradeRequest } from "@halfsync/app";
import {
  type Broker,
  type ConnectionBlob,
  decodeEntry,
  encodeRecord,
  type GatewayListener,
  type GatewayPort,
  isOwedClose,
  type Peer,
  type RunReport,
} from "@halfsync/broker";
import type { Log } from "@halfsync/host";
import type { Clock } from "@halfsync/host/clock";
import type { GatewayStats } from "../stats.ts";
import { Backlog } from "./backlog.ts";
import { Batcher, type SentBatch } from "./batcher.ts";
import { Budget } from "./budget.ts";
import { Connection } from "./connection.ts";
import type { Context } from "./context.ts";
import { applyEffects } from "./effects.ts";
import { Lane } from "./lane.ts";
import type { Link } from "./link.ts";
import { Receipts } from "./receipts.ts";
import { Sweeper } from "./sweeper.ts";

export interface GatewayOptions {
  app: App;
  broker: Broker;
  clock: Clock;
  log: Log;
  stats: GatewayStats;
  maxConnections: number;
  /** The budget for input, and as much again for output. */
  maxBufferedBytes: number;
  /** It was given up for dead, and has dropped its sockets. Only a new gateway, with a new id, can go on. */
  onReaped(): void;
}

/**
 * The async layer, with no socket in sight: transports hand it links. Each turn of the loop ends with one write for
 * each connection that has output, and one call to the broker with every connection that has events.
 */
export class Gateway implements Context, GatewayListener {
  readonly id: string;
  readonly clock: Clock;
  readonly log: Log;
  readonly port: GatewayPort;
  readonly lanes: ReadonlyMap<string, Lane>;
  /** By number. One that has ended stays here until its close is committed. */
  readonly connections = new Map<number, Connection>();
  readonly budget: Budget;
  readonly backlog: Backlog;
  readonly receipts: Receipts;
  readonly #options: GatewayOptions;
  readonly #batcher: Batcher;
  readonly #sweeper: Sweeper;
  #touched: Connection[] = [];
  #lastNumber = 0;
  #isTurnEnding = false;
  #isHalted = false;

  constructor(options: GatewayOptions) {
    const { app, clock, stats } = options;
    const lanes = Object.keys(app.protocols).map((name) => new Lane(name, protocolOf(app, name), stats.of(name)));
    this.#options = options;
    this.clock = clock;
    this.log = options.log;
    this.lanes = new Map(lanes.map((lane) => [lane.name, lane]));
    this.budget = new Budget(options.maxBufferedBytes, clock);
    this.backlog = new Backlog(options.maxBufferedBytes, clock);
    this.port = options.broker.gateway(this);
    this.id = this.port.id;
    this.receipts = new Receipts(this.port);
    this.#batcher = new Batcher(this.port, lanes, () => this.#endTurnSoon());
    this.#sweeper = new Sweeper(this);
  }

  /** Takes on a connection, unless there is no room for it. A WebSocket comes with its request to upgrade. */
  accept(protocol: string, link: Link, peer: Peer, upgrade?: UpgradeRequest): Connection | undefined {
    const lane = this.lanes.get(protocol) as Lane;
    const isFull =
      this.connections.size + this.#options.stats.handshaking >= this.#options.maxConnections ||
      lane.stats.connections >= (lane.protocol.maxConnections ?? Infinity);
    if (isFull || this.#isHalted) {
      lane.stats.refused++;
      return undefined;
    }
    const connection = new Connection(this, ++this.#lastNumber, lane, link, peer);
    this.connections.set(connection.number, connection);
    lane.stats.connections++;
    lane.stats.accepted++;
    if (upgrade) connection.raise("upgrade", JSON.stringify(upgrade));
    connection.raise("open");
    return connection;
  }

  /** From now on it neither queues anything nor hears of any commit. */
  halt(): void {
    this.#isHalted = true;
    this.#sweeper.stop();
  }

  queue(connection: Connection): void {
    connection.flight.isQueued = true;
    connection.lane.ready.push(connection);
    this.#endTurnSoon();
  }

  touch(connection: Connection): void {
    if (connection.isTouched) return;
    connection.isTouched = true;
    this.#touched.push(connection);
    this.#endTurnSoon();
  }

  forget(connection: Connection): void {
    this.connections.delete(connection.number);
  }

  onEntry(blob: Buffer): void {
    if (this.#isHalted) return;
    const { batch, busyMs, units, runs } = decodeEntry(blob);
    const sent = this.#batcher.inFlight.get(batch);
    const now = this.clock.now();
    sent?.lane.pace.observe(busyMs, units);
    if (sent) this.#batcher.heardOf(sent);
    for (const report of runs) {
      const connection = this.connections.get(report.connection);
      if (batch === 0) applyEffects(this, report, connection);
      else if (sent && connection?.flight.batch === batch) this.#commit(sent, connection, report, now);
      // A Redis that lost writes can have a run handled twice. Only what it asks of others is left to do.
      else applyEffects(this, report, undefined);
    }
    if (sent?.unfinished === 0) this.#batcher.inFlight.delete(batch);
  }

  onAudit(last: number, kept: Set<number>): void {
    for (const [number, { connections }] of this.#batcher.inFlight) {
      if (number > last || kept.has(number)) continue;
      this.#batcher.inFlight.delete(number);
      this.#options.stats.batchesRequeued++;
      for (const connection of connections.filter(({ flight }) => flight.batch === number)) {
        connection.flight.land(connection.inbox.first);
        connection.review();
      }
    }
  }

  onAmnesia(): void {
    this.log.warn({ connections: this.connections.size }, "Redis came back empty; storing and queueing again");
    const owed = this.connections.values().filter((connection) => isOwedClose(connection.sessionFields));
    const records = owed.map(
      ({ number, lane, session }): ConnectionBlob => [number, encodeRecord(lane.name, Buffer.from(session, "latin1"))],
    );
    void this.port.restore([...records]);
  }

  onReaped(): void {
    this.log.error({ connections: this.connections.size }, "this gateway was given up for dead; dropping its sockets");
    this.halt();
    for (const connection of this.connections.values()) connection.abort("gateway-lost");
    this.#options.onReaped();
  }

  #commit(sent: SentBatch, connection: Connection, report: RunReport, now: number): void {
    const { inbox, flight, lane } = connection;
    const oldest = inbox.segments[0];
    if (oldest && report.reached > inbox.first) {
      if (oldest.kind === "frame") lane.stats.trip.observe(now - oldest.at);
      if (oldest.kind !== "timer") connection.activeAt = now;
      inbox.dropUpTo(report.reached);
    }
    if (report.session.length > 0) connection.session = report.session.toString("latin1");
    applyEffects(this, report, connection);
    if (report.isFinished) {
      flight.land(report.reached);
      sent.unfinished--;
    }
    this.touch(connection);
  }

  #endTurnSoon(): void {
    if (this.#isTurnEnding) return;
    this.#isTurnEnding = true;
    setImmediate(() => this.#endTurn());
  }

  #endTurn(): void {
    // What is ready leaves first, so that workers are busy while the sockets are written.
    if (!this.#isHalted) this.#batcher.flush();
    for (const connection of this.#touched) {
      connection.isTouched = false;
      connection.flush();
      connection.review();
    }
    this.#touched = [];
    this.#isTurnEnding = false;
    if (!this.#isHalted) this.#batcher.flush();
  }
}
