import { openRedis } from "@halfsync/client/redis";
import { diagnose } from "@halfsync/status";
import { until } from "./until.ts";

/** Waits for a condition on what `halfsync status --json` would print, without starting a process for each look. */
export async function untilStatus({ env }, what: string, condition, timeoutMs?: number) {
  const broker = openRedis({ redisUrl: env.REDIS_URL, prefix: env.HALFSYNC_PREFIX });
  let status;
  const check = async () => {
    status = await broker.retryUntilDeadline(() => broker.status());
    return condition({ ...status, findings: diagnose(status) });
  };
  try {
    return await until(() => `${what} in ${JSON.stringify(status)}`, check, timeoutMs);
  } finally {
    broker.close();
  }
}
