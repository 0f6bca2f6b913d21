import type { Log } from "@halfsync/host";
import { sleep } from "@halfsync/host/clock";
import type { ConnectionBlob, GatewayListener, GatewayPort, OutgoingBatch } from "../broker.ts";
import { randomId } from "../wire/ids.ts";
import { type Link, pushList } from "./link.ts";
import { sendBatches } from "./payloads.ts";
import { StreamReader } from "./stream.ts";

export const GATEWAY_LEASE_MS = 8000;
const HEARTBEAT_MS = 1000;
/** Queueing stops at this share of `maxmemory`. The rest is for commits, which are what empty the queues. */
const FULL_SHARE = 0.7;
const BYTES_BETWEEN_MEMORY_CHECKS = 2 ** 18;
const FULL_RETRY_MS = 20;
const BYTES_PER_STORE = 2 ** 20;

/** A gateway's lease, its way into the queues, and its stream of effects. */
export class RedisGatewayPort implements GatewayPort {
  readonly id = randomId();
  readonly #link: Link;
  readonly #reading: Link;
  readonly #stream: StreamReader;
  readonly #listener: GatewayListener;
  readonly #log: Log;
  #epoch = "";
  #isAuditDue = false;
  #lastQueued = 0;
  #enqueuing: Promise<void> = Promise.resolve();
  #uncheckedBytes = Infinity;
  #warnedFullAt = -Infinity;
  #isLeaving = false;

  constructor(openLink: () => Link, listener: GatewayListener, log: Log) {
    this.#link = openLink();
    this.#reading = openLink();
    this.#listener = listener;
    this.#log = log;
    this.#stream = new StreamReader(this.#reading, this.#link.key("gateway", this.id, "effects"));
    this.#link.redis.on("ready", () => {
      this.#isAuditDue = true;
      void this.#link.attempt(() => this.#beat());
    });
    void this.#keepLease();
    void this.#stream.follow((kind, value) => {
      if (kind === "entry") return listener.onEntry(value);
      const [last = 0, ...kept] = value.toString().split(" ").map(Number);
      if (kind === "audit") listener.onAudit(last, new Set(kept));
    });
  }

  get isRegistered(): boolean {
    return this.#epoch !== "" && this.#link.isConnected;
  }

  enqueue(batches: OutgoingBatch[]): Promise<void> {
    this.#enqueuing = this.#enqueue(batches);
    return this.#enqueuing;
  }

  async report(reports: [string, string][]): Promise<void> {
    const args = pushList([this.id], reports, (report) => report);
    await this.#link.persist(() => this.#link.script("report", args));
  }

  restore(records: ConnectionBlob[]): Promise<void> {
    return this.#store("sessions", records);
  }

  async leave(leftovers: ConnectionBlob[]): Promise<void> {
    this.#isLeaving = true;
    this.#reading.close();
    await this.#enqueuing;
    await this.#store("leftovers", leftovers);
    await this.#link.persist(() => this.#link.script("leave", [this.id]));
    this.#link.close();
  }

  async #enqueue(batches: OutgoingBatch[]): Promise<void> {
    for (const { blob } of batches) this.#uncheckedBytes += blob.length;
    while (!this.#link.isClosed && !(await this.#offer(batches))) {
      // The batches are sent again only once an empty call has found room.
      do await sleep(FULL_RETRY_MS);
      while (!this.#link.isClosed && !(await this.#offer([])));
    }
    this.#lastQueued = batches.at(-1)?.number ?? this.#lastQueued;
  }

  /** Whether Redis took the batches. */
  async #offer(batches: OutgoingBatch[]): Promise<boolean> {
    const share = this.#uncheckedBytes > BYTES_BETWEEN_MEMORY_CHECKS && !this.#isLeaving ? FULL_SHARE : 0;
    const outcome = String(await this.#link.attempt(() => sendBatches(this.#link, this.id, share, batches)));
    if (outcome === "full") this.#warnFull();
    if (outcome === "queued" && share > 0) this.#uncheckedBytes = 0;
    return outcome === "queued";
  }

  #warnFull(): void {
    if (performance.now() - this.#warnedFullAt < 60_000) return;
    this.#warnedFullAt = performance.now();
    this.#log.warn({ share: FULL_SHARE }, "Redis is nearly full; frames wait in the gateway until workers catch up");
  }

  async #store(name: "sessions" | "leftovers", blobs: ConnectionBlob[]): Promise<void> {
    const calls: ConnectionBlob[][] = [];
    let room = 0;
    for (const blob of blobs) {
      if (room <= 0) {
        calls.push([]);
        room = BYTES_PER_STORE;
      }
      calls.at(-1)?.push(blob);
      room -= blob[1].length;
    }
    // Sent together, so that no batch which is queued later can close a connection before its record is back.
    const args = calls.map((call) => pushList([this.id, name], call, (blob) => blob));
    await Promise.all(args.map((each) => this.#link.persist(() => this.#link.script("store", each))));
  }

  async #keepLease(): Promise<void> {
    while (!this.#link.isClosed) {
      await sleep(HEARTBEAT_MS);
      await this.#link.attempt(() => this.#beat());
    }
  }

  async #beat(): Promise<void> {
    const args = [this.id, GATEWAY_LEASE_MS, this.#epoch, randomId()];
    const [epoch = "", status] = (await this.#link.script<Buffer[]>("heartbeat", args)).map(String);
    if (status === "reaped") return this.#end();
    const hasAmnesia = this.#epoch !== "" && this.#epoch !== epoch;
    this.#epoch = epoch;
    if (hasAmnesia) {
      this.#isAuditDue = true;
      this.#listener.onAmnesia();
    }
    if (!this.#isAuditDue) return;
    await this.#link.script("audit", [this.id, this.#lastQueued, this.#stream.cursor]);
    this.#isAuditDue = false;
  }

  #end(): void {
    if (this.#link.isClosed) return;
    this.#link.close();
    this.#reading.close();
    if (!this.#isLeaving) this.#listener.onReaped();
  }
}
