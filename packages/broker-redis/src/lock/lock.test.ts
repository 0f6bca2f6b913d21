import assert from "node:assert/strict";
import { test } from "node:test";
import { RedisServer, withRedis } from "../../../../tests/harness/redis.ts";
import { SILENT_LOG } from "../../../../tests/harness/silent-log.ts";
import { until } from "../../../../tests/harness/until.ts";
import { RedisBroker } from "../index.ts";

const never = new AbortController().signal;

async function open(t) {
  const server = await RedisServer.start();
  const broker = new RedisBroker(server.url, "p", SILENT_LOG);
  t.after(() => {
    broker.close();
    return server.stop();
  });
  return { server, broker };
}

test("a holder that sleeps past its lease knows it, and cannot release its successor's lock", async (t) => {
  const { server, broker } = await open(t);
  const sleeper = await broker.lock("l").acquire(never);
  const successor = await broker.lock("l").acquire(never);
  assert.equal(await sleeper.keep(), false);
  await sleeper.release();
  assert.equal(await withRedis(server.url, (redis) => redis.get("{p}:lock:l")), successor.token);
  assert.deepEqual([sleeper.token.split(":")[1], successor.token.split(":")[1]], ["1", "2"]);
});

test("a lease is counted from when it was asked for, so one that is granted too late is not used", async (t) => {
  const { server, broker } = await open(t);
  const lock = broker.lock("l");
  await (await lock.acquire(never)).release();
  await until("Redis is connected", () => broker.isConnected);
  await withRedis(server.url, (redis) => redis.client("PAUSE", 2200));
  const lease = await lock.acquire(never);
  assert.ok(Number(lease.token.split(":")[1]) > 2);
  assert.equal(lease.isHeld, true);
});
