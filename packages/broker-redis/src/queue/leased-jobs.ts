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

/** The leases that this process holds on jobs. It renews them together, and says which are lost. */
export class LeasedJobs {
  readonly #control: RedisConnection;
  readonly #byToken = new Map<string, { lease: JobLease; onLost(): void }>();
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

  add(lease: JobLease, onLost: () => void): void {
    this.#byToken.set(lease.token, { lease, onLost });
  }

  remove(lease: JobLease): void {
    this.#byToken.delete(lease.token);
  }

  close(): void {
    clearInterval(this.#timer);
  }

  async #renew(): Promise<void> {
    if (this.#byToken.size === 0) return;
    const args = { leases: Array.from(this.#byToken.values(), ({ lease }) => lease) };
    const lost = await this.#control.tryOnce(() => this.#control.script<Buffer[]>("queue/renew", args));
    for (const token of (lost ?? []).map(String)) {
      this.#byToken.get(token)?.onLost();
      this.#byToken.delete(token);
    }
  }
}
