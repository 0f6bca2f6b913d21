import { emptyUsage, type Usage } from "@halfsync/broker";
import { oneAtATime } from "@halfsync/host/one-at-a-time";
import {
  GATEWAY_LEASE_MS,
  RECOVERY_IDLE_MS,
  RECOVERY_PASS_MS,
  REVIVAL_MS,
  STALE_USAGE_MS,
  STALLED_USAGE_MS,
  SWEEP_MS,
} from "@halfsync/wire/limits";
import type { RedisConnection } from "../connection/connection.ts";
import type { LeasedJobs } from "../queue/leased-jobs.ts";
import { readUsage } from "../usage/usage.ts";
import { opsToRemoveOrphans, type StoredMembers } from "./orphan-members.ts";
import type { Reaper } from "./reaper.ts";

/** The lost gateways to reap; 1 if the sweep is in a hurry; and members to check against the gateways that Redis knows. */
type PassReply = [lost: Buffer[], isHurried: number, members: StoredMembers[], gateways: Buffer[]];

/**
 * Requeues jobs whose leases have expired, reaps lost gateways, sweeps, and keeps the usage fresh. It runs on a timer and on
 * the control connection, so that it goes on however full, busy or blocked the rest of the process is.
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
  #sweepAt = -Infinity;
  /** What the last sweep has left to do to actors. It goes with the next pass. */
  #actorOps: Buffer | undefined;

  constructor(control: RedisConnection, leased: LeasedJobs, reaper: Reaper) {
    this.#control = control;
    this.#leased = leased;
    this.#reaper = reaper;
  }

  get isIdle(): boolean {
    return performance.now() - this.#polledAt > RECOVERY_IDLE_MS && this.#leased.size === 0;
  }

  get isUsageStale(): boolean {
    return performance.now() - this.#usageReadAt > (this.usage.stalled.bytes > 0 ? STALLED_USAGE_MS : STALE_USAGE_MS);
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
      const now = performance.now();
      const args = {
        queues: [...this.#queues],
        intervalMs: RECOVERY_PASS_MS,
        gatewayLeaseMs: GATEWAY_LEASE_MS,
        // Whatever cut this process off may have cut the others off too. They get time in which to come back.
        mayEndLeases: this.#control.connectedMs > REVIVAL_MS,
        sweeps: now >= this.#sweepAt,
        actorOps: this.#actorOps,
      };
      // A sweep that fails must not make every pass fail.
      if (args.sweeps) this.#sweepAt = now + SWEEP_MS;
      const [[lost, isHurried, members, gateways]] = await Promise.all([
        this.#control.script<PassReply>("recovery/recover-expired", args),
        this.readUsage(),
      ]);
      for (const gateway of lost) void this.#reaper.reap(String(gateway));
      if (isHurried) this.#sweepAt = now;
      this.#actorOps = await opsToRemoveOrphans(this.#control, members, new Set(gateways.map(String)));
    });
  }
}
