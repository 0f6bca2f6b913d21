import {
  type ConnectionBlob,
  callBytes,
  emptyUsage,
  type GatewayListener,
  type GatewayPort,
  largestItem,
  type OutgoingBatch,
  type RunSize,
  type TaskSignal,
} from "@halfsync/broker";
import type { Log } from "@halfsync/host";
import { sleep } from "@halfsync/host/clock";
import { inputQueue, randomId } from "@halfsync/wire";
import { GATEWAY_LEASE_MS, HEARTBEAT_MS } from "@halfsync/wire/limits";
import type { RedisConnection } from "../connection/connection.ts";
import { RedisHistoryPort } from "../history/port.ts";
import { batchId, encodeNote, sendBatches } from "../queue/payloads.ts";
import { Auditor } from "../recovery/auditor.ts";
import { signalArguments } from "../tasks/signal-arguments.ts";
import { memoryCheck } from "../usage/memory.ts";
import { QueueRoom } from "../usage/queue-room.ts";
import { UserListing } from "../users/user-listing.ts";
import { EffectsStream } from "./effects-stream.ts";

const RESEND_MS = 20;

/** A gateway's lease, its way into the queues, and its stream of effects. */
export class RedisGatewayPort implements GatewayPort {
  readonly id = randomId();
  readonly takesPatches = true;
  readonly keepsLeftovers = true;
  readonly history: RedisHistoryPort;
  readonly repairs: Auditor;
  /** Heartbeats have a connection of their own, so that they never wait behind an upload. */
  readonly #control: RedisConnection;
  readonly #data: RedisConnection;
  readonly #stream: EffectsStream;
  readonly #room: QueueRoom;
  readonly #users: UserListing;
  readonly #listener: GatewayListener;
  readonly #batches = { lastSent: 0, lastQueued: 0 };
  #hasRegistered = false;
  #enqueuing: Promise<unknown> = Promise.resolve();
  #isLeaving = false;

  constructor(connect: () => RedisConnection, listener: GatewayListener, log: Log) {
    this.#control = connect();
    this.#data = connect();
    this.#listener = listener;
    this.history = new RedisHistoryPort(this.#data, this.id);
    this.#stream = new EffectsStream(this.id, connect, this.#control, () => this.#room.usage);
    this.#users = new UserListing(this.#data, this.id, listener, this.#stream);
    this.#room = new QueueRoom(this.#data, log, () => listener.onRoom?.());
    this.repairs = new Auditor(this.#data, this.id, listener, { batches: this.#batches, stream: this.#stream });
    for (const { client } of [this.#control, this.#data]) {
      client.on("ready", () => {
        this.repairs.suspectLoss();
        void this.#control.tryOnce(() => this.#beat());
      });
    }
    void this.#keepLease();
    void this.#stream.follow((kind, value) => this.#onMessage(kind, value));
  }

  get isRegistered(): boolean {
    return this.#hasRegistered && this.#control.isConnected && this.#data.isConnected;
  }

  get callBytes(): number {
    return callBytes(this.#room.usage ?? emptyUsage());
  }

  get largestRun(): number {
    return this.#room.usage ? largestItem(this.#room.usage) : Infinity;
  }

  get lastResort(): string | undefined {
    return this.#room.usage?.lastResort;
  }

  hasRoom(protocol: string, size: RunSize, runBytes: number): boolean {
    return this.#room.has(protocol, size, runBytes);
  }

  enqueue(batches: OutgoingBatch[]): Promise<number> {
    const enqueuing = this.#enqueue(batches);
    this.#enqueuing = enqueuing;
    return enqueuing;
  }

  async report(reports: [string, string][]): Promise<void> {
    const args = { gateway: this.id, reports };
    await this.#durably(() => this.#data.script("delivery/report", args));
  }

  async signalTasks(signals: TaskSignal[]): Promise<void> {
    const args = { signals: signalArguments(signals) };
    await this.#control.retry(() => this.#control.script("tasks/signal", args));
  }

  async annotate(batches: Parameters<GatewayPort["annotate"]>[0]): Promise<boolean> {
    const args = {
      batches: batches.map(({ number, protocol, notes }) => ({
        queue: inputQueue(protocol),
        id: batchId(this.id, number),
        notes: notes.map(([connection, note]) => [connection, encodeNote(note)] as const),
      })),
    };
    return (await this.#data.tryOnce(() => this.#data.script("queue/annotate", args))) !== undefined;
  }

  reviewUser(user: string): void {
    this.#users.review(user);
  }

  setCongested(isCongested: boolean): void {
    this.#stream.setCongested(isCongested);
  }

  async storeLeftovers(leftovers: ConnectionBlob[]): Promise<boolean> {
    const bytes = leftovers.reduce((sum, [, blob]) => sum + blob.length, 0);
    const store = async () => {
      const memory = await memoryCheck(this.#data, bytes);
      return this.#data.script("recovery/store-leftovers", { gateway: this.id, leftovers, memory });
    };
    return (await this.#durably(store)) === 1;
  }

  async leave(): Promise<void> {
    this.#isLeaving = true;
    this.#stream.close();
    await this.#enqueuing;
    // A heartbeat would take the gateway for reaped, and end the wait for the replicas.
    this.#control.close();
    await this.#durably(() => this.#data.script("recovery/leave", { gateway: this.id }));
    this.#close();
  }

  /** For a write that nothing would make again: it is repeated until Redis's replicas have it, and all before it. */
  #durably<T>(write: () => Promise<T>): Promise<T | undefined> {
    return this.#data.retry(() => this.#data.gate.hold(write));
  }

  async #enqueue(batches: OutgoingBatch[]): Promise<number> {
    this.#batches.lastSent = batches.at(-1)?.number ?? this.#batches.lastSent;
    const isReadDue = this.#room.add(batches);
    const send = () => this.#data.retry(() => sendBatches(this.#data, this.id, batches));
    let outcome = isReadDue ? (await Promise.all([send(), this.#room.read()]))[0] : await send();
    // The gateway is not registered yet, or a payload that was sent ahead has expired.
    while (typeof outcome !== "number" && !this.#data.isClosed) outcome = await sleep(RESEND_MS).then(send);
    this.#batches.lastQueued = batches.at(-1)?.number ?? this.#batches.lastQueued;
    return typeof outcome === "number" ? outcome : 0;
  }

  async #keepLease(): Promise<void> {
    while (!this.#control.isClosed) {
      await sleep(HEARTBEAT_MS);
      await this.#control.tryOnce(() => this.#beat());
    }
  }

  async #beat(): Promise<void> {
    const args = { gateway: this.id, leaseMs: GATEWAY_LEASE_MS };
    const outcome = String(await this.#control.script<Buffer>("recovery/heartbeat", args));
    if (outcome === "ended") return this.#onReaped();
    this.#hasRegistered = true;
    if (outcome === "registered") this.repairs.suspectLoss();
    void this.#room.read().then(() => this.#stream.acknowledge());
    void this.#users.flush();
    void this.repairs.look();
  }

  #onMessage(kind: string, value: Buffer): void {
    if (kind === "located") return this.#listener.onLocated(JSON.parse(value.toString()));
    if (kind !== "entry" && kind !== "audit") return;
    this.repairs.onRead(value.length);
    if (kind === "entry") return this.#listener.onEntry(value);
    const audit = this.repairs.parseAudit(value);
    this.#listener.onAudit(audit);
    if (!audit.hasUsers) this.#users.listAgain();
  }

  #onReaped(): void {
    if (this.#control.isClosed) return;
    this.#close();
    if (!this.#isLeaving) this.#listener.onReaped();
  }

  #close(): void {
    for (const connection of [this.#control, this.#data, this.#stream]) connection.close();
  }
}
