import type { Lease, Lock } from "@halfsync/broker";
import { randomId } from "@halfsync/wire";
import { LOCK_LEASE_MS, LOCK_RENEW_MS, LOCK_WAIT_MS } from "@halfsync/wire/limits";
import type { RedisConnection } from "../connection/connection.ts";

/** A lock with a lease, a fencing number, and waiters that block in Redis and are woken in turn. */
export class RedisLock implements Lock {
  readonly #connection: RedisConnection;
  readonly #name: string;
  readonly #owner: string;
  readonly #leaseMs: number;
  #hasAsked = false;

  /** The connection is the lock's alone, since it blocks. Tokens begin with `member`, so that the status can name a holder. */
  constructor(connection: RedisConnection, name: string, member: string, leaseMs = LOCK_LEASE_MS) {
    this.#owner = `${member}-${randomId()}`;
    this.#connection = connection;
    this.#name = name;
    this.#leaseMs = leaseMs;
  }

  async acquire(signal: AbortSignal): Promise<Lease | undefined> {
    while (!signal.aborted && !this.#connection.isClosed) {
      const askedAt = performance.now();
      const token = await this.#connection.tryOnce(() => this.#ask());
      // An ask whose answer was lost may have been granted, and then the whole line waits for this one.
      if (token === undefined) this.#hasAsked = false;
      if (!token) continue;
      const lease = new RedisLease(this.#connection, this.#name, String(token), askedAt, this.#leaseMs);
      if (!signal.aborted && (await lease.keep())) return lease;
      await lease.release();
    }
    return undefined;
  }

  /** Only a newcomer asks at once. All others join the back of the line, where a release always leaves a wake-up. */
  #ask(): Promise<Buffer | null> {
    const args = { name: this.#name, owner: this.#owner, leaseMs: this.#leaseMs };
    const wait = () =>
      this.#connection.send("blpop", [this.#connection.key("lock", this.#name, "wake"), LOCK_WAIT_MS / 1000]);
    if (this.#hasAsked) return this.#connection.scriptAfter(wait, "lock/acquire", args);
    this.#hasAsked = true;
    return this.#connection.script("lock/acquire", args);
  }
}

class RedisLease implements Lease {
  readonly lock: string;
  readonly token: string;
  readonly #connection: RedisConnection;
  readonly #leaseMs: number;
  /** When the request was sent that last granted or renewed it. The answer may have taken any time to come. */
  #askedAt: number;
  #isReleased = false;

  constructor(connection: RedisConnection, lock: string, token: string, askedAt: number, leaseMs: number) {
    this.#connection = connection;
    this.lock = lock;
    this.token = token;
    this.#leaseMs = leaseMs;
    this.#askedAt = askedAt;
  }

  get isHeld(): boolean {
    return performance.now() - this.#askedAt < this.#leaseMs;
  }

  async keep(): Promise<boolean> {
    const askedAt = performance.now();
    if (!this.isHeld || askedAt - this.#askedAt < LOCK_RENEW_MS) return this.isHeld;
    const reply = await this.#connection.tryOnce(() =>
      this.#connection.script("lock/renew", { name: this.lock, token: this.token, leaseMs: this.#leaseMs }),
    );
    if (reply === 0) this.#askedAt = -Infinity;
    else if (reply === 1 && this.isHeld) this.#askedAt = askedAt;
    return this.isHeld;
  }

  onReleased(): void {
    this.#askedAt = -Infinity;
    this.#isReleased = true;
  }

  async release(): Promise<void> {
    if (this.#isReleased) return;
    this.onReleased();
    // Everyone waits for this, so it is tried again for as long as the lease could last.
    const release = () => this.#connection.script("lock/release", { name: this.lock, token: this.token });
    await this.#connection.retry(release, { forMs: this.#leaseMs });
  }
}
