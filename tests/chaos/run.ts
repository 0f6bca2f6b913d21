import { busyKeys, keyOf } from "../harness/keys.ts";
import { withRedis } from "../harness/redis.ts";
import { until } from "../harness/until.ts";
import { ActorTraffic } from "./actors/traffic.ts";
import { Checker } from "./checker.ts";
import { Cluster } from "./cluster.ts";
import { checkRedisPeak } from "./overloads.ts";
import { StreamTraffic } from "./streams/traffic.ts";
import { ConnectionTraffic } from "./traffic.ts";

const SETTLE_MS = 60_000;

/**
 * The kinds of traffic, which run side by side. Each has a count of its `progress`, and lists what it is still `owed` as
 * pairs of a promise's key and a description. It can `stop` gracefully, `cleanUp` what it has stored, and `abort`.
 */
export const WORKLOADS = { connections: ConnectionTraffic, actors: ActorTraffic, streams: StreamTraffic };

/**
 * Drives traffic for as long as `disturb` takes, lets everything settle, and returns the checker with its findings.
 * `inspect` runs last, when only the workers and Redis are left.
 */
export async function run(options, disturb, inspect = async (_cluster) => {}) {
  const checker = new Checker(options.mode);
  const cluster = new Cluster();
  let workloads = [];
  let listening;
  try {
    await cluster.start(options.mode, checker);
    listening = setInterval(() => cluster.readObserver(), 20);
    const chosen = options.workload ? [WORKLOADS[options.workload]] : Object.values(WORKLOADS);
    workloads = chosen.map((Workload) => new Workload(cluster, checker, options));
    await disturb(cluster, workloads);
    for (const workload of workloads) workload.stop();
    await settle(cluster, workloads);
    clearInterval(listening);
    if (checker.breaches.length === 0) {
      await Promise.all(workloads.map((workload) => workload.cleanUp?.()));
      await checkIdle(cluster);
    }
    await checkRedisPeak(cluster);
    await inspect(cluster);
  } finally {
    clearInterval(listening);
    await Promise.all(workloads.map((workload) => workload.abort()));
    await cluster.stop();
  }
  return checker;
}

/** Once the faults have stopped, all that is owed must come. */
async function settle({ checker }, workloads) {
  const owed = () => workloads.flatMap((workload) => workload.owed);
  const isSettled = () => checker.breaches.length > 0 || owed().length === 0;
  if (await until("the end", isSettled, SETTLE_MS).catch(() => false)) return;
  for (const [promise, what] of owed()) checker.breach(promise, what);
}

/** With the gateways gone, nothing may be left in Redis: no job, session, actor, receipt, or parked frame but the abusers'. */
async function checkIdle(cluster) {
  cluster.observer.destroy();
  await Promise.all([cluster.observerSlot, ...cluster.slots.gateway].map((slot) => slot.stop("SIGTERM")));
  const isIdle = async () => {
    const keys = await leftIn(cluster.deployment);
    if (keys.some((key) => key.startsWith("parked"))) await dropAbusersFrames(cluster.deployment);
    return keys.length === 0;
  };
  if (await until("idle keys", isIdle, SETTLE_MS).catch(() => false)) return;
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

async function dropAbusersFrames(deployment) {
  for (const protocol of ["abused", "impatient"]) await deployment.command("parked", "drop", "--protocol", protocol);
}
