import { withRedis } from "./redis.ts";

/** What a deployment keeps however little it does: its epoch, its watch, its running processes, its locks, and each queue's bookkeeping. */
const IDLE = /^(epoch|gateways:watch|members|member:.*|lock:.*|[^:]+:(meta|id|marker|stalled-check))$/;

/** The deployment's other keys, without their prefix. With no gateway running and nothing parked, there are none. */
export async function busyKeys({ redis, env }) {
  const prefix = `{${env.HALFSYNC_PREFIX}}:`;
  const keys = await withRedis(redis.url, (client) => client.keys(`${prefix}*`));
  return keys.map((key) => key.slice(prefix.length)).filter((key) => !IDLE.test(key));
}

/** A number from Redis's `INFO`, such as `used_memory`. */
export async function redisFigure({ url }, name) {
  const info = await withRedis(url, (client) => client.info());
  return Number(info.match(new RegExp(`^${name}:(\\d+)`, "m"))[1]);
}
