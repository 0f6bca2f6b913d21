import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../harness/until.ts";
import { ActorTraffic } from "./actors/traffic.ts";
import { Checker } from "./checker.ts";
import { Cluster } from "./cluster.ts";
import { checkIdle } from "./idle.ts";
import { checkRedisPeak } from "./overloads.ts";
import { checkCounts } from "./recount.ts";
import { StreamTraffic } from "./streams/traffic.ts";
import { ConnectionTraffic } from "./traffic.ts";

const SETTLE_MS = 60_000;
/** How often each client acts, and its wait for the next time. */
const TICK = { ms: 200, next: () => sleep(TICK.ms) };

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
  const { checker = new Checker(options.mode), cluster = new Cluster() } = options;
  let workloads = [];
  let listening;
  try {
    await cluster.start(options.mode, checker);
    listening = setInterval(() => cluster.readObserver(), 20);
    const chosen = options.workloads ?? (options.workload ? [WORKLOADS[options.workload]] : Object.values(WORKLOADS));
    workloads = chosen.map((Workload) => new Workload(cluster, checker, { tick: TICK, ...options }));
    await disturb(cluster, workloads);
    for (const workload of workloads) workload.stop();
    await settle(cluster, workloads);
    clearInterval(listening);
    await checkCounts(cluster);
    if (checker.breaches.length === 0) {
      await Promise.all(workloads.map((workload) => workload.cleanUp?.()));
      await checkIdle(cluster, SETTLE_MS);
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
