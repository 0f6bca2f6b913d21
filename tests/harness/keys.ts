import type { Redis } from "ioredis";
import { withRedis } from "./redis.ts";

/** As much of a deployment as says where its keys are. */
type Stored = { redis?: { url: string }; env: Record<string, string | undefined> };

/**
 * What a deployment keeps however little it does: when it last served, the gateways that ended last, its use of each share, its running
 * processes, its locks, and each queue's bookkeeping. A gateway of the previous release leaves an epoch and a watch.
 */
const IDLE =
  /^(epoch|replicas|gateways:(watch|served|ended)|sweep:.*|usage|admitted|last-resort|members|member:.*|lock:.*|[^:]+:(meta|id|pc|marker|stalled-check))$/;

/** The full name of one of the deployment's keys. */
export const keyOf = ({ env }: Stored, name: string): string => `{${env.HALFSYNC_PREFIX}}:${name}`;

/** The deployment's keys that are not IDLE, without their prefix. With no gateway running and nothing parked, there are none. */
export function busyKeys(deployment: Stored): Promise<string[]> {
  const prefix = keyOf(deployment, "");
  return withRedisOf(deployment, async (client) => {
    const names = (await client.keys(`${prefix}*`)).map((key) => key.slice(prefix.length));
    // A payload is sent ahead of its job, so a copy that arrives late has none. It lapses by itself.
    const isLapsing = async (name: string) => name.endsWith(":payload") && (await client.pttl(prefix + name)) > 0;
    const lapsing = await Promise.all(names.map(isLapsing));
    return names.filter((name, at) => !IDLE.test(name) && !lapsing[at]);
  });
}

/** How many connections have had their open and not yet their close, on live gateways and dead ones. */
export function storedSessions(deployment: Stored): Promise<number> {
  return withRedisOf(deployment, async (client) => {
    const keys = await client.keys(keyOf(deployment, "gateway:*:sessions"));
    const counts = await Promise.all(keys.map((key) => client.hlen(key)));
    return counts.reduce((sum, count) => sum + count, 0);
  });
}

/** A number from Redis's `INFO`, such as `used_memory`. */
export async function redisFigure({ url }: { url: string }, name: string): Promise<number> {
  const info: string = await withRedis(url, (client: Redis) => client.info());
  return Number(info.match(new RegExp(`^${name}:(\\d+)`, "m"))?.[1]);
}

function withRedisOf<Result>({ redis }: Stored, use: (client: Redis) => Promise<Result>): Promise<Result> {
  if (!redis) throw new Error("A deployment on in-memory queues has no keys.");
  return withRedis(redis.url, use);
}
