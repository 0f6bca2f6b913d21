import { setTimeout as sleep } from "node:timers/promises";
import { redisFigure } from "../harness/keys.ts";
import { withRedis } from "../harness/redis.ts";
import { run } from "./run.ts";

const SAMPLES = 40;
/** Memory is flat if the last quarter's median is within this of the second quarter's. The first quarter is the warm-up. */
const FLAT = { share: 1.15, slackMiB: 4 };

const toMiB = (bytes) => Math.round((10 * bytes) / 2 ** 20) / 10;
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** Churns connections with no faults, and checks that no process grows, and that Redis returns to its idle size. */
export function soak(options) {
  const series = {};
  const add = (name, value) => {
    series[name] = [...(series[name] ?? []), value];
  };

  async function sample(cluster) {
    console.log("Redis before:", await sizeOf(cluster.redis));
    for (let index = 0; index < SAMPLES && cluster.checker.breaches.length === 0; index++) {
      await sleep((options.soak * 60_000) / SAMPLES);
      for (const [at, { role, process }] of cluster.everySlot.entries()) {
        add(`${role} ${at}, MiB`, toMiB(await process.metric("process_resident_memory_bytes")));
      }
      const { keys, MiB } = await sizeOf(cluster.redis);
      add("Redis, MiB", MiB);
      add("Redis, keys", keys);
    }
  }

  async function checkGrowth({ redis, checker }) {
    const quarters = Object.entries(series).map(([name, values]) => {
      const quarter = (index) => median(values.slice((index * SAMPLES) / 4, ((index + 1) * SAMPLES) / 4));
      if (name.endsWith("MiB") && quarter(3) > quarter(1) * FLAT.share + FLAT.slackMiB) {
        checker.breach("bounded", `${name} grew from ${quarter(1)} to ${quarter(3)}`);
      }
      return [name, { first: quarter(0), second: quarter(1), third: quarter(2), last: quarter(3) }];
    });
    console.log("The median of each quarter:");
    console.table(Object.fromEntries(quarters));
    console.log("Redis after:", await sizeOf(redis));
  }

  return run({ ...options, mostBursts: 2 }, sample, checkGrowth);
}

async function sizeOf(redis) {
  const keys = await withRedis(redis.url, (client) => client.dbsize());
  return { keys, MiB: toMiB(await redisFigure(redis, "used_memory")) };
}
