import { RedisBroker } from "@halfsync/broker/redis";
import { HalfsyncError } from "@halfsync/errors";
import type { Settings } from "@halfsync/host";
import { sleep } from "@halfsync/host/clock";
import { readSettings } from "@halfsync/host/settings";

const CONNECT_MS = 3000;

/** Lends a command a connected broker. Unlike a role, a command neither logs nor waits for Redis to come back. */
export async function withBroker<T>(use: (broker: RedisBroker, settings: Settings) => Promise<T>): Promise<T> {
  const settings = readSettings(process.env);
  if (!settings.REDIS_URL) {
    const advice =
      "Set it to the deployment's Redis. In-memory queues are seen only through their own HALFSYNC_HTTP_PORT.";
    throw new HalfsyncError("HS_BAD_SETTING", `This command needs REDIS_URL. ${advice}`);
  }
  let why = `no answer in ${CONNECT_MS / 1000} s`;
  const ignore = () => {};
  const warn = ({ error = why }: { error?: string }) => {
    why = error || why;
  };
  const log = { debug: ignore, info: ignore, warn, error: warn };
  const broker = new RedisBroker(settings.REDIS_URL, settings.HALFSYNC_PREFIX, log);
  try {
    const deadline = AbortSignal.timeout(CONNECT_MS);
    while (!broker.isConnected && !deadline.aborted) await Promise.race([sleep(10), broker.refusal]);
    if (broker.isConnected) return await use(broker, settings);
    throw new HalfsyncError("HS_REDIS_UNAVAILABLE", `Cannot reach Redis: ${why}. Check that it runs, and REDIS_URL.`);
  } finally {
    broker.close();
  }
}
