import { HalfsyncError } from "@halfsync/errors";
import { CLIENT_DEADLINE_MS } from "@halfsync/wire/limits";
import type { RedisConnection } from "./connection.ts";
import type { RedisPreflight } from "./preflight.ts";
import { writeRefusalOf } from "./write-refusal.ts";

export type RetryUntilDeadline = <T>(action: () => Promise<T>) => Promise<T>;

/** A role retries for ever. A client or a command has a caller to tell, so it gives up after a few seconds and says why. */
export function retryingUntilDeadline(connection: RedisConnection, preflight: RedisPreflight): RetryUntilDeadline {
  return async (action) => {
    let failure: string | undefined;
    const outcome = await connection.retry(
      async () => {
        if (!preflight.hasPassed) await preflight.inspect();
        preflight.refused.throwIfAborted();
        return { result: await action() };
      },
      {
        forMs: CLIENT_DEADLINE_MS,
        signal: preflight.refused,
        onError(error) {
          if (error instanceof HalfsyncError) throw error;
          // Only the message is kept: ioredis attaches the command's arguments, payloads and all, to its errors.
          failure = connection.isConnected ? error.message : undefined;
        },
      },
    );
    if (outcome) return outcome.result;
    preflight.refused.throwIfAborted();
    throw new HalfsyncError("HS_REDIS_UNAVAILABLE", explain(failure ?? preflight.lastError));
  };
}

function explain(failure: string): string {
  const refusal = writeRefusalOf(failure);
  if (refusal) return `${refusal.problem} ${refusal.advice}`;
  const [code, gateway] = failure.split(" ");
  if (code === "OOM") return "Redis is full. Start workers, drop parked frames or raise maxmemory.";
  if (code === "BEHIND")
    return `The gateway ${gateway} has too many unread messages, so this one was not sent. Try again.`;
  return `Cannot reach Redis: ${failure.replace(/\.$/, "")}. Check REDIS_URL, and that Redis runs.`;
}
