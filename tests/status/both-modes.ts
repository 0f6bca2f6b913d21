import { Deployment } from "../harness/deployment.ts";
import { RedisServer } from "../harness/redis.ts";

const APP = new URL("./app.ts", import.meta.url);

export const scrape = async (process) => (await fetch(`${process.httpUrl}/metrics`)).text();

/** A deployment in each mode, on one Redis. */
export async function startBothModes() {
  const redis = await RedisServer.start(["--maxmemory", "100mb"]);
  const [hsha, lf] = await Promise.all(
    ["hsha", "lf"].map((mode) => Deployment.start(APP, { mode, workers: 1, redis })),
  );
  const stop = () => Promise.all([hsha.stop(), lf.stop(), redis.stop()]);
  return { redis, hsha, lf, processes: [...hsha.processes, ...lf.processes], stop };
}
