import type { Clock } from "@halfsync/host/clock";
import { FOREIGN_BYTES, THROTTLE_BYTES } from "@halfsync/wire/limits";

/** How long a peer may read nothing at all: as a rule, and while the limit is reached. */
const STALL_MS = 30_000;
const STALL_WHEN_FULL_MS = 1000;

/** What the limit needs of a connection. */
export interface OutputSink {
  readonly link: { readonly unsent: number; readonly progress: number };
  onDrain(): void;
  abort(reason: "slow"): void;
}

interface Account {
  readonly sink: OutputSink;
  unsent: number;
  /** How much of that came from other senders, at most. */
  foreign: number;
  /** The link's `progress`, and when it was last seen to change. */
  progress: number;
  progressAt: number;
  /** The buffers that its link still holds, oldest first, and their size. */
  buffers: Uint8Array[] | undefined;
  bufferBytes: number;
}

/** What the limit has counted for one connection. Only the limit changes it. */
export type OutputAccount = Readonly<Account>;

/** Bounds the memory that output takes: it throttles slow readers, and closes those that will not read. */
export class OutputLimit {
  readonly #limit: number;
  readonly #clock: Clock;
  /** The connections that have anything unsent. */
  readonly #behind = new Set<Account>();
  /** How many connections hold each buffer. The bytes of a broadcast are shared, and so are counted once. */
  readonly #holders = new Map<Uint8Array, number>();
  #unsent = 0;
  #countedTwice = 0;

  constructor(limit: number, clock: Clock) {
    this.#limit = limit;
    this.#clock = clock;
  }

  get used(): number {
    return Math.max(0, this.#unsent - this.#countedTwice);
  }

  get isFull(): boolean {
    return this.used >= this.#limit;
  }

  open(sink: OutputSink): OutputAccount {
    return { sink, unsent: 0, foreign: 0, progress: 0, progressAt: 0, buffers: undefined, bufferBytes: 0 };
  }

  /** Whether the connection's next run must wait for it to read. */
  throttles({ unsent }: OutputAccount): boolean {
    return unsent > (this.isFull ? 0 : THROTTLE_BYTES);
  }

  isTooFarBehind(account: Account): boolean {
    if (account.unsent > 0) this.update(account);
    return account.foreign > FOREIGN_BYTES;
  }

  /** The link has just been given this buffer, which other links may hold too. */
  hold(account: Account, buffer: Uint8Array): void {
    if (account.sink.link.unsent < buffer.length) return;
    const holders = this.#holders.get(buffer) ?? 0;
    this.#holders.set(buffer, holders + 1);
    if (holders > 0) this.#countedTwice += buffer.length;
    account.buffers ??= [];
    account.buffers.push(buffer);
    account.bufferBytes += buffer.length;
  }

  /** Counts what the connection's link holds now. It has just been given `foreignBytes` from other senders. */
  update(account: Account, foreignBytes = 0): void {
    const { link } = account.sink;
    const { unsent } = link;
    account.foreign = Math.min(account.foreign + foreignBytes, unsent);
    if (account.buffers) this.#release(account, account.buffers, unsent);
    if (unsent === account.unsent) return;
    if (account.unsent === 0) {
      this.#behind.add(account);
      account.progress = link.progress;
      account.progressAt = this.#clock.monotonic();
    } else if (unsent === 0) {
      this.#behind.delete(account);
    }
    this.#unsent += unsent - account.unsent;
    account.unsent = unsent;
  }

  /** Called many times a second. */
  sweep(): void {
    const now = this.#clock.monotonic();
    for (const account of this.#behind) {
      const { sink } = account;
      if (sink.link.progress !== account.progress) {
        account.progress = sink.link.progress;
        account.progressAt = now;
      }
      // Even at the limit, the short deadline applies only to a connection with at least half the average backlog.
      const isHeavy = this.isFull && account.unsent > this.#limit / this.#behind.size / 2;
      if (now - account.progressAt > (isHeavy ? STALL_WHEN_FULL_MS : STALL_MS)) sink.abort("slow");
      sink.onDrain();
    }
  }

  /** A link counts a buffer as unsent until all of it has gone, so whatever does not fit in `unsent` has. */
  #release(account: Account, buffers: Uint8Array[], unsent: number): void {
    let gone = 0;
    for (; account.bufferBytes > unsent; gone++) {
      const buffer = buffers[gone] as Uint8Array;
      const holders = this.#holders.get(buffer) ?? 1;
      if (holders > 1) this.#countedTwice -= buffer.length;
      if (holders > 1) this.#holders.set(buffer, holders - 1);
      else this.#holders.delete(buffer);
      account.bufferBytes -= buffer.length;
    }
    if (gone > 0) account.buffers = gone < buffers.length ? buffers.slice(gone) : undefined;
  }
}
