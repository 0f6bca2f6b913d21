import { HalfsyncError } from "@halfsync/errors";
import { type Cluster, Redis, type RedisOptions } from "ioredis";

export type RedisClient = Redis | Cluster;

/** Longer than any blocking wait, so that only a dead link is silent for this long. */
const SILENCE_MS = 3000;
export const RECONNECT_MS = 200;

/** ioredis's own queueing and resending are off: a command fails when the link does, and its caller decides. */
const OPTIONS = {
  protocol: 2,
  enableOfflineQueue: false,
  autoResendUnfulfilledCommands: false,
  maxRetriesPerRequest: 0,
  connectTimeout: SILENCE_MS,
  socketTimeout: SILENCE_MS,
  maxLoadingRetryTime: RECONNECT_MS,
  retryStrategy: () => RECONNECT_MS,
  reconnectOnError: (error) => error.message.startsWith("READONLY"),
} satisfies RedisOptions;

/** Checks `REDIS_URL`, and returns the function that opens a connection to it. */
export function dialer(url: string): () => RedisClient {
  const parsed = URL.parse(url);
  if (!parsed?.hostname || !["redis:", "rediss:"].includes(parsed.protocol)) {
    throw new HalfsyncError("HS_BAD_SETTING", "REDIS_URL must look like redis://host:6379 or rediss://host:6379.");
  }
  return () => new Redis(parsed.href, OPTIONS);
}
