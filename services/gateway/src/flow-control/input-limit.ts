import type { Clock } from "@halfsync/host/clock";
import { fairLimit } from "@halfsync/host/fair-share";
import { INBOX_BYTES } from "@halfsync/wire/limits";

/** What each connection may hold however full the gateway is, so that a flood never shuts out a quiet client. */
export const ALLOWANCE = 2 ** 12;
/** While a protocol is at its limit, this many of its connections at a time may finish a large frame. */
const FINISHERS = 16;
/** At the limit: how long a large frame may pause on its way in, and how long a finisher may take. */
const STALL_MS = 5000;
const FINISH_MS = 30_000;
/** Node reads up to 2 MiB from every socket in one turn of its loop. Past this much, large senders wait for the next. */
const TURN_BYTES = 2 ** 22;

/** What the limit needs of a connection. */
export interface InputSource {
  readonly inbox: { readonly size: number; readonly count: number; readonly fault: string | undefined };
  /** The size of the frame that is still arriving. */
  readonly partialBytes: number;
  readonly activeAt: number;
  readonly link: { readonly capabilities: { readonly canPause: boolean } };
  readonly traffic: { readonly isOverLimit: boolean };
  /** Defined once the connection ignores what it reads. */
  readonly reason: string | undefined;
  onPauseChanged(): void;
  abort(reason: "slow"): void;
}

/** What one protocol's connections hold, in whole events and in half frames. */
export interface InputTotal {
  whole: number;
  partial: number;
  /** Its part of the limit, which depends on what the other protocols hold. */
  limit: number;
}

interface Account {
  readonly source: InputSource;
  readonly total: InputTotal;
  whole: number;
  partial: number;
  isPaused: boolean;
}

/** What the limit has counted for one connection. Only the limit changes it. */
export type InputAccount = Readonly<Account>;

/**
 * Bounds the memory that input takes, by pausing sockets. Each protocol has a reserve that no other can take.
 *
 * Whole events drain by themselves, but a gateway full of half frames would wait for ever. So when it is full, a few
 * connections at a time may finish their frames, and a connection that stalls inside a large frame is closed.
 */
export class InputLimit {
  readonly #limit: number;
  readonly #clock: Clock;
  readonly #paused = new Set<Account>();
  /** The connections whose half frame is over the allowance, in the order that they got there. */
  readonly #midFrame = new Set<Account>();
  /** The connections that may finish a frame, and since when. */
  readonly #finishers = new Map<Account, number>();
  readonly #totals: Map<string, InputTotal>;
  #used = 0;
  /** What large reads have brought in this turn, and the connections that are paused until the next. */
  #turnBytes = 0;
  #awaitingTurn: Account[] = [];
  #isChoiceDue = false;

  constructor(limit: number, protocols: string[], clock: Clock) {
    this.#totals = new Map(protocols.map((name) => [name, { whole: 0, partial: 0, limit }]));
    this.#limit = limit;
    this.#clock = clock;
    this.#share();
  }

  get used(): number {
    return this.#used;
  }

  get isFull(): boolean {
    return this.used >= this.#limit;
  }

  get pausedCount(): number {
    return this.#paused.size;
  }

  /** The connection counts toward its protocol's total, unless its listener has one of its own. */
  open(source: InputSource, protocol: string, total = this.#totals.get(protocol) as InputTotal): InputAccount {
    return { source, total, whole: 0, partial: 0, isPaused: false };
  }

  /** Counts what the connection holds now, and decides whether it is paused. Returns true if that has changed. */
  update(account: Account): boolean {
    const { inbox, partialBytes } = account.source;
    const [whole, partial] = [inbox.size - account.whole, partialBytes - account.partial];
    account.total.whole += whole;
    account.total.partial += partial;
    this.#used += whole + partial;
    if (partialBytes > ALLOWANCE && partialBytes >= account.partial) {
      this.#midFrame.add(account);
    } else if (account.partial > ALLOWANCE) {
      this.#midFrame.delete(account);
      if (this.#finishers.delete(account) && account.source.reason !== undefined) this.#chooseFinishersSoon();
    }
    account.whole = inbox.size;
    account.partial = partialBytes;

    const mustAwaitTurn = whole + partial >= ALLOWANCE && this.#countLargeRead(account, whole + partial);
    const mustPause = mustAwaitTurn || !this.#mayRead(account);
    if (mustPause === account.isPaused) return false;
    account.isPaused = mustPause;
    if (mustPause) this.#paused.add(account);
    else this.#paused.delete(account);
    return true;
  }

  /** Called many times a second. */
  sweep(): void {
    this.#share();
    this.#chooseFinishers();
    for (const account of this.#paused) this.#review(account);
  }

  #review(account: Account): void {
    if (this.update(account)) account.source.onPauseChanged();
  }

  /** Returns whether the connection must wait for the next turn. */
  #countLargeRead(account: Account, bytes: number): boolean {
    if (this.#turnBytes === 0) setImmediate(() => this.#beginTurn());
    this.#turnBytes += bytes;
    if (this.#turnBytes <= TURN_BYTES || !account.source.link.capabilities.canPause) return false;
    this.#awaitingTurn.push(account);
    return true;
  }

  #beginTurn(): void {
    const accounts = this.#awaitingTurn;
    this.#awaitingTurn = [];
    this.#turnBytes = 0;
    for (const account of accounts) this.#review(account);
  }

  #mayRead(account: Account): boolean {
    const { source, whole, partial } = account;
    // An ending connection is read and ignored, so that its end is seen, and unread bytes cause no reset.
    if (source.reason !== undefined) return true;
    if (source.inbox.fault !== undefined || whole >= INBOX_BYTES || source.traffic.isOverLimit) return false;
    if (!isFull(account.total) || this.#finishers.has(account)) return true;
    return whole < ALLOWANCE && partial <= ALLOWANCE;
  }

  #share(): void {
    const used = [...this.#totals.values()].map(({ whole, partial }) => whole + partial);
    for (const total of this.#totals.values()) total.limit = fairLimit(this.#limit, total.whole + total.partial, used);
  }

  /** A paused socket's end is seen only once it is read, so after a crowd has left, sweeps alone would take long. */
  #chooseFinishersSoon(): void {
    if (this.#isChoiceDue) return;
    this.#isChoiceDue = true;
    setImmediate(() => {
      this.#isChoiceDue = false;
      this.#chooseFinishers();
      for (const account of this.#finishers.keys()) this.#review(account);
    });
  }

  #chooseFinishers(): void {
    const now = this.#clock.monotonic();
    const finishing = new Map<InputTotal, number>();
    const count = ({ total }: Account) => finishing.set(total, (finishing.get(total) ?? 0) + 1);
    for (const account of this.#finishers.keys()) count(account);
    for (const account of this.#midFrame) {
      const { source, total, isPaused } = account;
      if (!isFull(total)) continue;
      const isOverdue = now - (this.#finishers.get(account) ?? now) > FINISH_MS;
      // A flood keeps whole events near the limit, and a quiet client's large frame must still get past it.
      const hasRoom = total.whole < total.limit * 1.25 && (finishing.get(total) ?? 0) < FINISHERS;
      if (isOverdue || (!isPaused && now - source.activeAt > STALL_MS)) {
        source.abort("slow");
      } else if (hasRoom && isPaused && source.inbox.count === 0 && !source.traffic.isOverLimit) {
        this.#finishers.set(account, now);
        count(account);
      }
    }
  }
}

const isFull = ({ whole, partial, limit }: InputTotal) => whole + partial >= limit;
