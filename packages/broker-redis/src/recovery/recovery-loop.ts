import { emptyUsage, type Usage } from "@halfsync/broker";
import { oneAtATime } from "@halfsync/host/one-at-a-time";
import {
  GATEWAY_LEASE_MS,
  RECOVERY_IDLE_MS,
  RECOVERY_PASS_MS,
  REVIVAL_MS,
  STALE_USAGE_MS,
} from "@halfsync/wire/limits";
import type { RedisConnection } from "../connection/connection.ts";
import type { LeasedJobs } from "../queue/leased-jobs.ts";
import { readUsage } from "../usage/usage.ts";
import type { Reaper } from "./reaper.ts";

/**
 * Requeues jobs whose leases have expired, reaps lost gateways, and keeps the usage fresh. It runs on a timer and on the
 * control connection, so that it goes on however full, busy or blocked the rest of the process is.
 */
export class RecoveryLoop {
  usage: Usage = emptyUsage();
  readonly #control: RedisConnection;
  readonly #leased: LeasedJobs;
  readonly #reaper: Reaper;
  readonly #queues = new Set<string>();
  readonly #timer = setInterval(
    oneAtATime(() => this.#pass()),
    RECOVERY_PASS_MS,
  ).unref();
  #polledAt = -Infinity;
  #usageReadAt = -Infinity;

  constructor(control: RedisConnection, leased: LeasedJobs, reaper: Reaper) {
    this.#control = control;
    this.#leased = leased;
    this.#reaper = reaper;
  }

  get isIdle(): boolean {
    return performance.now() - this.#polledAt > RECOVERY_IDLE_MS && this.#leased.size === 0;
  }

  get isUsageStale(): boolean {
    return performance.now() - this.#usageReadAt > (this.usage.stalled.bytes > 0 ? 5 : STALE_USAGE_MS);
  }

  /** The process polls these queues, and so looks after them from now on. */
  notePoll(queues: string[]): void {
    this.#polledAt = performance.now();
    for (const queue of queues) this.#queues.add(queue);
  }

  async readUsage(connection = this.#control): Promise<void> {
    this.usage = await readUsage(connection);
    this.#usageReadAt = performance.now();
  }

  close(): void {
    clearInterval(this.#timer);
  }

  async #pass(): Promise<void> {
    if (this.isIdle) return;
    await this.#control.tryOnce(async () => {
      // Whatever cut this process off may have cut the others off too. They get time in which to come back.
      const { connectedMs } = this.#control;
      const args = {
        queues: [...this.#queues],
        intervalMs: RECOVERY_PASS_MS,
        gatewayLeaseMs: GATEWAY_LEASE_MS,
        mayRequeue: connectedMs > REVIVAL_MS,
        mayEndLeases: connectedMs > GATEWAY_LEASE_MS,
      };
      const [lost] = await Promise.all([
        this.#control.script<Buffer[]>("recovery/recover-expired", args),
        this.readUsage(),
      ]);
      for (const gateway of lost) void this.#reaper.reap(String(gateway));
    });
  }
}
