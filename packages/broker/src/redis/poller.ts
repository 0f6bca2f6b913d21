import type { Job, Lease, Poller } from "../broker.ts";
import { randomId } from "../wire/ids.ts";
import { GATEWAY_LEASE_MS } from "./gateway-port.ts";
import { type HeldJobs, JOB_LEASE_MS } from "./jobs.ts";
import type { Link } from "./link.ts";
import { readJob } from "./payloads.ts";
import type { Reaper } from "./reaper.ts";

/** A waiter that is frozen swallows the wake-up meant for another, so nobody waits for long. */
const WAIT_SECONDS = 0.25;
const PATROL_MS = 250;

/** Takes jobs. Whoever polls also patrols, so a follower never touches the queues. */
export class RedisPoller implements Poller {
  readonly #link: Link;
  readonly #held: HeldJobs;
  readonly #reaper: Reaper;
  readonly #name = randomId();
  #takes = 0;
  #patrolledAt = -Infinity;

  /** The link is the poller's alone, since it blocks. */
  constructor(link: Link, held: HeldJobs, reaper: Reaper) {
    this.#link = link;
    this.#held = held;
    this.#reaper = reaper;
  }

  take(queues: string[], lease?: Lease): Promise<Job | undefined> {
    return this.#link.attempt(async () => {
      if (performance.now() - this.#patrolledAt >= PATROL_MS) await this.#patrol(queues);
      const token = `${this.#name}:${++this.#takes}:`;
      const markers = queues.map((queue) => this.#link.key(queue, "marker"));
      const taken = await this.#link.scriptAfter<[] | [Buffer, Buffer, Buffer[]]>(
        () => this.#link.redis.bzpopmin(markers, WAIT_SECONDS),
        "take",
        [token, JOB_LEASE_MS, lease?.lock ?? "", lease?.token ?? "", queues.length, ...queues],
      );
      if (taken.length === 0) return undefined;
      const [queue, id, fields] = taken;
      const data = await readJob(this.#link, String(queue), String(id), fields);
      return data && this.#held.hold(String(id), token, data);
    });
  }

  async #patrol(queues: string[]): Promise<void> {
    this.#patrolledAt = performance.now();
    // Whatever cut this process off may have cut the gateways off too. They get a whole lease in which to come back.
    const mayEndLeases = this.#link.connectedMs > GATEWAY_LEASE_MS;
    const args = [PATROL_MS, GATEWAY_LEASE_MS, Number(mayEndLeases), queues.length, ...queues];
    for (const gateway of await this.#link.script<Buffer[]>("patrol", args)) void this.#reaper.reap(String(gateway));
  }
}
