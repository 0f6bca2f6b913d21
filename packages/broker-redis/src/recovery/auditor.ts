import type { Audit, ConnectionBlob, GatewayListener, RepairPort } from "@halfsync/broker";
import { oneAtATime } from "@halfsync/host/one-at-a-time";
import { AUDIT_MS, ENTRY_BYTES } from "@halfsync/wire/limits";
import type { RedisConnection } from "../connection/connection.ts";
import { readRecords } from "../sessions/records.ts";
import { signalArguments } from "../tasks/signal-arguments.ts";
import { BusyConnections } from "./busy-connections.ts";

/** How far a gateway has come in what it sends and in what it reads. */
interface Progress {
  /** The numbers of the last batch that was sent, and of the last that Redis has answered for. */
  readonly batches: { readonly lastSent: number; readonly lastQueued: number };
  readonly stream: { readonly cursor: string; readonly offset: number };
}

/**
 * Finds out what Redis has lost of one gateway's, however it came to: a failover, a backup, an empty restart or an operator.
 *
 * Each entry of the gateway's stream says how many bytes had been written by its end. One that does not begin where the last
 * one ended shows that Redis is behind what the gateway has seen. An audit is such an entry, so it shows that at the latest.
 * Only then is an inventory taken, so a reconnect that has lost nothing costs the same however many connections there are.
 */
export class Auditor implements RepairPort {
  /** Sends an audit if one is due. Call it at each heartbeat. */
  readonly look = oneAtATime(() => this.#look());
  readonly #redis: RedisConnection;
  readonly #gateway: string;
  readonly #listener: GatewayListener;
  readonly #progress: Progress;
  #offset = 0;
  #isDue = false;
  #isBehind = false;
  #sentAt = performance.now();
  /** Audits are numbered. These are the last that was sent, and the last inventory that has come. */
  #sent = 0;
  #inventoried = 0;
  /** The first that follows the last request for an inventory, and the first that follows the last repair. */
  #afterRequest = 1;
  #afterRepair = 0;

  /** The connection is the one that carries the batches, so that audits and repairs keep their place among those. */
  constructor(redis: RedisConnection, gateway: string, listener: GatewayListener, progress: Progress) {
    this.#redis = redis;
    this.#gateway = gateway;
    this.#listener = listener;
    this.#progress = progress;
  }

  /** The gateway has reconnected, or registered. */
  suspectLoss(): void {
    this.#isDue = true;
    // A repair adds nothing to the stream, so its loss would not show until an audit has followed it.
    if (this.#inventoried < this.#afterRepair) this.#noteLoss();
  }

  /** The stream has handed on an entry or an audit of this size. */
  onRead(bytes: number): void {
    const [expected, { offset }] = [this.#offset + bytes + ENTRY_BYTES, this.#progress.stream];
    this.#offset = offset;
    if (offset === expected) return;
    this.#noteLoss();
    void this.look();
  }

  /** Reads what `audit.lua` has written. It also says whether the directory has all the gateway's users. */
  parseAudit(answer: Buffer): Audit & { hasUsers: boolean } {
    const lines = String(answer).split("\n");
    const [head = [], batches = [], lostTasks = [], receipts = [], sessions, tasks = [], counts = []] = lines.map(
      (line) => (line === "" ? [] : line.split(" ")),
    );
    const [serial = 0, last = 0, listed] = head.map(Number);
    const audit = { last, batches: batches.map(Number), lostTasks, receipts, hasUsers: listed === 1 };
    if (!sessions) return audit;
    const isAfterLoss = this.#isBehind;
    this.#isBehind = false;
    this.#inventoried = Math.max(this.#inventoried, serial);
    const stateBytes = inPairs(counts).map(([field, bytes]): [string, number] => [
      field.slice("state:".length),
      Number(bytes),
    ]);
    const isCurrent = serial >= this.#afterRepair;
    return {
      ...audit,
      inventory: { isAfterLoss, isCurrent, sessions: sessions.map(Number), tasks: inPairs(tasks), stateBytes },
    };
  }

  takeInventory(): void {
    this.#afterRequest = this.#sent + 1;
    this.#isDue = true;
  }

  async *readIdleRecords(connections: number[]): AsyncGenerator<ConnectionBlob> {
    const redis = this.#redis;
    const busy = await redis.retry(() => new BusyConnections(redis, this.#gateway).read());
    for (const connection of connections.filter((each) => busy?.has(each) === false)) {
      const [record] = (await redis.retry(() => readRecords(redis, this.#gateway, [String(connection)]))) ?? [];
      if (record) yield [connection, record];
    }
  }

  restate(records: ConnectionBlob[]): Promise<boolean> {
    return this.#repair(records, []);
  }

  correctCounts(differences: [string, number][]): Promise<boolean> {
    return this.#repair([], differences);
  }

  async #repair(records: ConnectionBlob[], differences: [string, number][]): Promise<boolean> {
    this.takeInventory();
    this.#afterRepair = this.#afterRequest;
    const args = { gateway: this.#gateway, lastSent: this.#progress.batches.lastSent, records, differences };
    return (await this.#redis.tryOnce(() => this.#redis.script("recovery/restate", args))) === 1;
  }

  #noteLoss(): void {
    this.#isBehind = true;
    this.takeInventory();
  }

  async #look(): Promise<void> {
    if (!this.#isDue && performance.now() - this.#sentAt < AUDIT_MS) return;
    const { hasBatches = false, tasks = [] } = this.#listener.awaited?.() ?? {};
    const takesInventory = this.#inventoried < this.#afterRequest;
    if (!this.#isDue && !hasBatches && tasks.length === 0 && !takesInventory) return;
    this.#isDue = false;
    this.#sentAt = performance.now();
    const { batches, stream } = this.#progress;
    const args = { gateway: this.#gateway, serial: ++this.#sent, tasks: signalArguments(tasks), takesInventory };
    const send = () =>
      this.#redis.script("recovery/audit", { ...args, lastQueued: batches.lastQueued, cursor: stream.cursor });
    if ((await this.#redis.tryOnce(send)) === undefined) this.#isDue = true;
  }
}

function inPairs(words: string[]): [string, string][] {
  return Array.from({ length: words.length / 2 }, (_, at) => words.slice(2 * at, 2 * at + 2) as [string, string]);
}
