import type { Broker, Caller, ClientListener, ClientPort } from "@halfsync/broker";
import { HalfsyncError } from "@halfsync/errors";
import { type Clock, sleep, systemClock } from "@halfsync/host/clock";
import {
  type Address,
  type Answer,
  decodeAnswer,
  type InquiryReport,
  type Question,
  type Receipt,
  type ReceiptHeader,
  randomId,
  receiptFor,
  type Trace,
} from "@halfsync/wire";
import { INQUIRY_MS } from "@halfsync/wire/limits";
import { RequestQueue } from "./request-queue.ts";

/** What a client uses of a broker. */
export type ClientBroker = Pick<Broker, "client" | "actors"> & { parked: Pick<Broker["parked"], "dropOfActor"> };

/** A receipt that is waited for. Call `forget` when it no longer is. */
export interface Expected {
  receipt: Receipt;
  line: Promise<string>;
  forget(): void;
}

/** A call that waits for a receipt, or for an answer. */
export interface Waiter {
  onReceipt?(line: string): void;
  onAnswer?(answer: Answer): void;
  /** The callback that made it, whose retry may take its place. */
  caller?: Caller | undefined;
}

/** One client's traffic with a broker: requests go out, and receipts and answers find the calls that wait for them. */
export class BrokerClient implements ClientListener {
  readonly port: Promise<ClientPort>;
  readonly messages: RequestQueue;
  readonly control: RequestQueue;
  /** By the id of a receipt or a post, or by the token of an `ask`, which has a colon and so is neither. */
  readonly waiters = new Map<string, Waiter>();
  readonly id = randomId();
  /** What can be read without a gateway. */
  readonly stores: Promise<Omit<ClientBroker, "client">>;
  readonly clock: Clock;
  #ids = 0;
  #releasing: { claims: [token: string, Waiter][]; done: Promise<void> } | undefined;

  constructor(broker: ClientBroker | Promise<ClientBroker>, clock = systemClock) {
    this.clock = clock;
    this.port = Promise.resolve(broker).then((opened) => opened.client(this.id, this));
    // The request queues pass a failure to open on to each caller.
    this.port.catch(() => {});
    this.stores = Promise.resolve(broker);
    this.messages = new RequestQueue("messages", this.port);
    this.control = new RequestQueue("control", this.port);
  }

  /** For a receipt or a post. */
  nextId(): string {
    return `${this.id}-${++this.#ids}`;
  }

  /** A receipt that goes to `onCompletion` if it has a key, and to this client if it is given one. */
  receipt(to: Address, key: string | undefined, trace?: Trace, client?: string): Receipt {
    return receiptFor(to, { id: this.nextId(), key, at: this.clock.now(), trace }, client);
  }

  expect(to: Address, key?: string, trace?: Trace): Expected {
    const receipt = this.receipt(to, key, trace, this.id);
    const line = new Promise<string>((onReceipt) => this.waiters.set(receipt.id, { onReceipt }));
    return { receipt, line, forget: () => this.waiters.delete(receipt.id) };
  }

  /** Puts a question to each live gateway that the address concerns, and returns their reports. The signal gives up early. */
  async inquire<Q extends Question>(to: Address, question: Q, signal?: AbortSignal): Promise<InquiryReport<Q["op"]>[]> {
    const { receipt, line, forget } = this.expect(to);
    const ended = new AbortController();
    try {
      await this.control.post({ effects: [{ ...question, to, receipt: receipt.id }], receipts: [receipt] });
      const timeLimit = sleep(INQUIRY_MS, signal ? AbortSignal.any([signal, ended.signal]) : ended.signal, this.clock);
      const reported = await Promise.race([line, timeLimit]);
      if (reported) return JSON.parse(reported).slice(1);
    } finally {
      ended.abort();
      forget();
    }
    const advice =
      "It may be frozen, or waiting for a slow reader. If it has died, start a worker, which will give it up.";
    throw new HalfsyncError("HS_NO_ANSWER", `A gateway has not reported in ${INQUIRY_MS} ms. ${advice}`);
  }

  /** Frees an asker's tokens, so that any process can use them once this resolves. Asks that end together share one call. */
  release(tokens: string[], asker: Waiter): Promise<void> {
    if (!this.#releasing) {
      const claims: [string, Waiter][] = [];
      this.#releasing = { claims, done: this.#releaseSoon(claims) };
    }
    for (const token of tokens) this.#releasing.claims.push([token, asker]);
    return this.#releasing.done;
  }

  onReceipt(line: string): void {
    const [header]: [ReceiptHeader] = JSON.parse(line);
    this.waiters.get(header.id)?.onReceipt?.(line);
  }

  onAnswer(blob: Buffer): void {
    const answer = decodeAnswer(blob);
    this.waiters.get(answer.token)?.onAnswer?.(answer);
  }

  async #releaseSoon(claims: [token: string, Waiter][]): Promise<void> {
    // A retry may have taken a token over.
    const held = () => claims.filter(([token, asker]) => this.waiters.get(token) === asker).map(([token]) => token);
    await new Promise(setImmediate);
    this.#releasing = undefined;
    try {
      await (await this.port).release(held());
    } finally {
      for (const token of held()) this.waiters.delete(token);
    }
  }
}
