// The faults that only a simulation can afford, and the timing of all.
import { setTimeout as sleep } from "node:timers/promises";
import { Queue } from "bullmq";
import { lanesOf } from "../chaos/faults.ts";
import { overloadsOf } from "../chaos/overloads.ts";
import { withRedis } from "../harness/redis.ts";
import { AbuserGroup } from "../overload/abuser-group.ts";
import { abusesOf } from "../overload/abuses.ts";
import { replicaFaultsFor } from "./redis/replica-faults.ts";
import { running } from "./world/scheduler.ts";

/** How long a fault waits for its target to be at work. */
const AIM_MS = 2000;
const HOUR_MS = 3_600_000;

const RUNNER_FAULTS = {
  "thread-death": ({ process }) => process.thread.terminate(),
  async "bad-release"(slot, random) {
    await slot.stop("SIGTERM");
    await slot.start({ isBadRelease: true });
    await sleep(random.between(1000, 6000));
    await slot.stop("SIGTERM");
    await slot.start();
  },
};

/** Redis goes back to the data that it had when the fault began. */
async function goBack(redis, ms) {
  const restore = redis.database.snapshot();
  await sleep(ms);
  await redis.restart({ meanwhile: restore });
}

const REDIS_FAULTS = {
  /** A failover to a replica that lagged. */
  "lost-writes": (redis, random) => goBack(redis, random.between(1, 1500)),
  "old-snapshot": (redis, random) => goBack(redis, random.between(3000, 15_000)),
  empty: (redis) => redis.restart({ meanwhile: () => redis.database.empty() }),
  /** As an operator does on a queue dashboard. Jobs seldom wait for long, so it is done again and again. */
  "removed-jobs": (redis, random, { deployment }) =>
    withRedis(redis.url, async (connection) => {
      const prefix = `{${deployment.env.HALFSYNC_PREFIX}}`;
      for (let left = random.between(1, 30); left > 0; left--) {
        await aim(redis);
        const [key] = await connection.keys(`${prefix}:*:wait`);
        if (key) await new Queue(key.split(":")[1], { connection, prefix, skipMetasUpdate: true }).drain();
      }
    }),
  "clock-ahead": ({ database }, random) => (database.clockOffsetMs += random.pick([500, 10_000, HOUR_MS])),
  "clock-back": ({ database }, random) => (database.clockOffsetMs -= random.pick([500, 10_000, HOUR_MS])),
};

/** The chaos run's lanes, with the further faults, and with abuses whose sizes fit the seed's `maxmemory`. */
export function lanesFor(cluster, { maxmemory, pauseFactor }) {
  const abuses = abusesOf(Math.round((1000 * maxmemory) / 2 ** 26));
  const overloads = overloadsOf({ abuses, Clients: AbuserGroup, scale: 0.015, durationsMs: [100, 600] });
  return lanesOf(cluster, overloads).map((lane) => {
    const runsCallbacks = ["worker", "lf", "completer"].includes(lane.slots?.[0].role);
    if (lane.name === "overload") return { ...lane, pauseMs: 40_000 };
    if (lane.name === "redis")
      return { ...lane, faults: { ...lane.faults, ...REDIS_FAULTS, ...replicaFaultsFor(cluster.redis) } };
    return {
      ...lane,
      pauseMs: lane.pauseMs * pauseFactor,
      faults: { ...lane.faults, ...(runsCallbacks && RUNNER_FAULTS) },
    };
  });
}

/** Waits for a process or Redis to be in the middle of something. With little traffic, most faults would otherwise hit nothing. */
export async function aim(target) {
  const watched = target.process ?? target;
  const clients = running.loop;
  const { promise, resolve } = Promise.withResolvers();
  let skipped = running.random.between(0, 6);
  watched.onWork = () => skipped-- === 0 && clients.after(running.random.between(0, 1000), resolve);
  await Promise.race([promise, sleep(AIM_MS)]);
  watched.onWork = undefined;
}
