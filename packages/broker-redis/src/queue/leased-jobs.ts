import { oneAtATime } from "@halfsync/host/one-at-a-time";
import { JOB_RENEW_MS } from "@halfsync/wire/limits";
import type { RedisConnection } from "../connection/connection.ts";

export interface JobLease {
  queue: string;
  id: string;
  token: string;
  /** How often the job had been taken when the lease began. */
  takes: string;
  /** How many commits Redis has acknowledged under it. */
  commits: number;
}

/** Hears what has become of a leased job. */
export interface LeaseListener {
  onLost(): void;
  /** Its task may have sent this much in all. The same credit may come again. */
  onCredit?(credit: number): void;
}

/** The leases that this process holds on jobs. Each renewal finds out all that a signal could have told of them. */
export class LeasedJobs {
  readonly #control: RedisConnection;
  readonly #byToken = new Map<string, { lease: JobLease; listener: LeaseListener }>();
  readonly #timer = setInterval(
    oneAtATime(() => this.#renew()),
    JOB_RENEW_MS,
  ).unref();

  constructor(control: RedisConnection) {
    this.#control = control;
  }

  get size(): number {
    return this.#byToken.size;
  }

  add(lease: JobLease, listener: LeaseListener): void {
    this.#byToken.set(lease.token, { lease, listener });
  }

  remove(lease: JobLease): void {
    this.#byToken.delete(lease.token);
  }

  /** Tells whoever has the lease with this token of its task's credit, or with a negative one that it is lost. */
  tell(token: string, credit: number): void {
    const { listener } = this.#byToken.get(token) ?? {};
    if (credit > 0) listener?.onCredit?.(credit);
    if (credit >= 0) return;
    this.#byToken.delete(token);
    listener?.onLost();
  }

  close(): void {
    clearInterval(this.#timer);
  }

  async #renew(): Promise<void> {
    if (this.#byToken.size === 0) return;
    const leases = Array.from(this.#byToken.values(), ({ lease }) => lease);
    const outcomes = await this.#control.tryOnce(() => this.#control.script<number[]>("queue/renew", { leases }));
    for (const [at, { token }] of leases.entries()) this.tell(token, outcomes?.[at] ?? 0);
  }
}
