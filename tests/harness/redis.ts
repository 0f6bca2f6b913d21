import { spawnSync } from "node:child_process";
import { Redis } from "ioredis";
import { adminUrlOf, startCluster, startRestricted } from "./hosted-redis.ts";
import { IS_QUICK_TEST } from "./needs.ts";
import { RedisServer } from "./redis-server.ts";

export { RedisServer };

const IMAGE = "redis:8";

/**
 * A Redis for tests that neither kill nor freeze it: from `redis-server`, or in a slow test from Testcontainers when a Docker
 * engine answers. `TEST_REDIS=acl` or `TEST_REDIS=cluster` makes it resemble a hosted Redis.
 */
export async function startRedis() {
  const kind = process.env.TEST_REDIS;
  if (kind === "acl") return startRestricted();
  if (kind === "cluster") return startCluster();
  if (kind) throw new Error('TEST_REDIS must be "acl" or "cluster".');
  if (IS_QUICK_TEST || spawnSync("docker", ["info"], { stdio: "ignore", timeout: 10_000 }).status !== 0)
    return RedisServer.start();
  const { GenericContainer, Wait } = await import("testcontainers");
  const container = await new GenericContainer(IMAGE)
    .withCommand(["redis-server", "--appendonly", "yes"])
    .withExposedPorts(6379)
    .withWaitStrategy(Wait.forLogMessage(/Ready to accept/))
    .start();
  return { url: `redis://${container.getHost()}:${container.getMappedPort(6379)}`, stop: () => container.stop() };
}

/** Runs some commands on a connection of their own. */
export async function withRedis<T>(url: string, use: (redis: Redis) => T | Promise<T>): Promise<T> {
  const redis = new Redis(await adminUrlOf(url), { protocol: 2 });
  try {
    return await use(redis);
  } finally {
    redis.disconnect();
  }
}
