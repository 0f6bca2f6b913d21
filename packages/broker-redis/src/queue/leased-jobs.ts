import { oneAtATime } from "@halfsync/host/one-at-a-time";
import { JOB_RENEW_MS } from "@halfsync/wire/limits";
import { pushList, type RedisConnection } from "../connection/connection.ts";

/** What `readLease` in Lua reads. */
export type JobLease = readonly [queue: string, id: string, token: string, takes: string];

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
    this.#byToken.set(lease[2], { lease, onLost });
  }

  remove(lease: JobLease): void {
    this.#byToken.delete(lease[2]);
  }

  close(): void {
    clearInterval(this.#timer);
  }

  async #renew(): Promise<void> {
    if (this.#byToken.size === 0) return;
    const args = pushList([], [...this.#byToken.values()], ({ lease }) => lease);
    const lost = await this.#control.tryOnce(() => this.#control.script<Buffer[]>("queue/renew", args));
    for (const token of (lost ?? []).map(String)) {
      this.#byToken.get(token)?.onLost();
      this.#byToken.delete(token);
    }
  }
}
