import {
  type Address,
  checkName,
  type Effect,
  ParcelBuilder,
  type Receipt,
  randomId,
  receiptFor,
} from "@halfsync/broker";
import type { OpenJob } from "./job.ts";

/** An encoded message, which nothing else refers to. */
export type Encoded = string | Uint8Array;

export type Command = Exclude<Effect, { parcel: unknown }>;

type Staged =
  | Encoded
  | Command
  | { op: "raw"; bytes: Uint8Array }
  | { op: "post"; to: Address; message: Encoded; terminator: string; receipt: Receipt | undefined }
  | { op: "answer"; token: string; answer: Uint8Array };

const THREAD = randomId();
let receipts = 0;

/** A run's effects. An attempt stages them; they are kept if it succeeds, and leave with the next commit. */
export class Outbox {
  /** How the connection's own messages end, and whether its transport needs to tell them apart. */
  terminator = "";
  isFramed = false;
  readonly #job: OpenJob;
  readonly #staged: Staged[] = [];
  #stagedCount = 0;
  #kept: Effect<ParcelBuilder>[] = [];
  /** Who the last kept parcel is for, if more can be added to it: the address in JSON, or "" for the connection itself. */
  #openFor: string | undefined;
  #open: ParcelBuilder | undefined;

  constructor(job: OpenJob) {
    this.#job = job;
  }

  /** A bare message is for the connection itself. */
  stage(effect: Staged): void {
    this.#staged[this.#stagedCount++] = effect;
  }

  stagePost(to: Address, message: Encoded, terminator: string, key: string | undefined, sender?: string): void {
    let receipt: Receipt | undefined;
    if (key !== undefined) {
      const at = this.#job.context.clock.now();
      receipt = receiptFor(to, { id: `${THREAD}-${++receipts}`, key: checkName("key", key), sender, at });
    }
    this.stage({ op: "post", to, message, terminator, receipt });
  }

  discard(): void {
    this.#stagedCount = 0;
  }

  /** Keeps all that is staged, and shows each command to the listener. */
  keep(listener?: { onCommand(command: Command): void }): void {
    const { pending } = this.#job;
    for (let index = 0; index < this.#stagedCount; index++) {
      const staged = this.#staged[index] as Staged;
      this.#staged[index] = "";
      if (typeof staged === "string" || staged instanceof Uint8Array) {
        this.#add(undefined, staged, this.terminator);
      } else if (staged.op === "raw") {
        this.#add(undefined, staged.bytes, "");
      } else if (staged.op === "post") {
        this.#add(staged.to, staged.message, staged.terminator, staged.receipt);
      } else if (staged.op === "answer") {
        pending.answers.push([staged.token, staged.answer]);
      } else {
        this.command(staged);
        listener?.onCommand(staged);
      }
    }
    this.#stagedCount = 0;
  }

  /** Keeps a command that no attempt has staged. */
  command(command: Command): void {
    this.#kept.push(command);
    this.#open = undefined;
  }

  take(): Effect<ParcelBuilder>[] {
    const kept = this.#kept;
    this.#kept = [];
    this.#open = undefined;
    return kept;
  }

  /** Consecutive messages for the same recipients share a parcel, so a gateway does its work once for them all. */
  #add(to: Address | undefined, message: Encoded, terminator: string, receipt?: Receipt): void {
    const { pending } = this.#job;
    const recipients = receipt ? undefined : to ? JSON.stringify(to) : "";
    if (receipt || this.#openFor !== recipients || this.#open?.terminator !== terminator) {
      const parcel = new ParcelBuilder(terminator, to !== undefined || this.isFramed);
      this.#kept.push(to ? { op: "send", to, receipt: receipt?.id, parcel } : { op: "write", parcel });
      this.#open = parcel;
      this.#openFor = recipients;
      if (receipt) pending.receipts.push(receipt);
    }
    this.#open.add(message);
    pending.bytes += message.length;
  }
}
