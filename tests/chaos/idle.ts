import { setTimeout as sleep } from "node:timers/promises";
import { RedisBroker } from "@halfsync/broker-redis";
import { busyKeys, keyOf } from "../harness/keys.ts";
import { withRedis } from "../harness/redis.ts";
import { SILENT_LOG } from "../harness/silent-log.ts";
import { until } from "../harness/until.ts";

const POLL_MS = 500;

/** With the gateways gone, nothing may be left in Redis: no job, session, actor, receipt, or parked frame but the abusers'. */
export async function checkIdle(cluster, withinMs) {
  cluster.observer.destroy();
  await Promise.all([cluster.observerSlot, ...cluster.slots.gateway].map((slot) => slot.stop("SIGTERM")));
  const isIdle = async () => {
    const keys = await leftIn(cluster.deployment);
    if (keys.some((key) => key.startsWith("parked"))) await dropAbusersFrames(cluster.deployment);
    return keys.length === 0 || sleep(POLL_MS, false);
  };
  if (await until("idle keys", isIdle, withinMs).catch(() => false)) return;
  cluster.checker.breach("bounded", `Redis still holds ${(await leftIn(cluster.deployment)).join(", ")}`);
}

/**
 * The keys that are not idle, and the counts of usage that are not 0. Histories are meant to stay, and what Redis keeps for
 * a client outside lapses by itself.
 */
async function leftIn(deployment) {
  const keys = await busyKeys(deployment);
  return withRedis(deployment.redis.url, async (redis) => {
    const isLapsing = async (key) => key.startsWith("client:") && (await redis.pttl(keyOf(deployment, key))) !== -1;
    const lapsing = await Promise.all(keys.map(isLapsing));
    const counts = Object.entries(await redis.hgetall(keyOf(deployment, "usage")));
    return [
      ...keys.filter((key, at) => !lapsing[at] && !isHistory(key)),
      ...counts.flatMap(([field, count]) =>
        count === "0" || isHistory(field) ? [] : `a count of ${count} for ${field}`,
      ),
    ];
  });
}

const isHistory = (name) => name.startsWith("history:");

async function dropAbusersFrames({ env }) {
  const broker = new RedisBroker(env.REDIS_URL, env.HALFSYNC_PREFIX, SILENT_LOG);
  const records = await broker.retryUntilDeadline(() => broker.parked.records.all());
  await broker.parked.drop(records.filter(({ protocol }) => protocol === "abused" || protocol === "impatient"));
  broker.close();
}
