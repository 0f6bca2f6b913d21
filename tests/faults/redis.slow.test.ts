import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { keyOf, redisFigure } from "../harness/keys.ts";
import { needs } from "../harness/needs.ts";
import { withRedis } from "../harness/redis.ts";
import { until } from "../harness/until.ts";
import {
  assertAnswered,
  assertServes,
  callRedis,
  closesOf,
  crowd,
  deploy,
  exchange,
  gatewayIdOf,
  greeted,
  keepBusy,
  ownRedis,
  RUNNERS,
  timed,
  untilWaiting,
} from "./setup.ts";

describe("Redis fails", { ...needs("redis-server"), concurrency: 2 }, () => {
  for (const [mode, runner] of RUNNERS) {
    test(`${mode}: restarted with its data, it costs no reply; restarted empty, no connection or close`, async (t) => {
      const deployment = await deploy(t, ["gateway", runner]);
      const clients = await crowd(deployment, 10);
      for (const how of [{ signal: "SIGTERM" }, { signal: "SIGKILL" }, { empty: true }]) {
        const stop = keepBusy(clients);
        await deployment.redis.restart(how);
        const resumedMs = await timed(async () => {
          await stop();
          await Promise.all(clients.map((client) => exchange(client)));
        });
        t.diagnostic(`${JSON.stringify(how)}: all answered ${resumedMs} ms after Redis was back`);
      }

      // Only the gateway can give Redis these sessions back, since no callback runs between now and its end.
      await deployment.redis.restart({ empty: true });
      const sessions = keyOf(deployment, `gateway:${gatewayIdOf(clients[0])}:sessions`);
      await until("the sessions", () => withRedis(deployment.redis.url, (redis) => redis.exists(sessions)));
      await deployment.gateway.kill();
      assert.deepEqual(
        await closesOf(deployment, clients),
        clients.map(({ frames }) => ["gateway-lost", frames]),
      );
    });

    test(`${mode}: full, it makes frames wait, and drains once a worker starts`, async (t) => {
      const redis = await ownRedis(t, ["--maxmemory", "12mb"]);
      const deployment = await deploy(t, ["gateway", runner], { redis });
      const clients = await crowd(deployment, 100);
      await deployment.workers[0].stop();
      for (const client of clients) client.send(Array(3).fill("x".repeat(200_000)));
      await deployment.gateway.logged(/Redis is nearly full/);
      assert.ok((await redisFigure(redis, "used_memory")) < 12 * 2 ** 20);

      await deployment.add(runner);
      const replies = [1, 2, 3].map((count) => `${count} ${"x".repeat(20)}`);
      for (const client of clients) assert.deepEqual(await client.take(3), replies);
    });
  }

  test("every role may start before Redis, and exits by its deadline while Redis is away", async (t) => {
    const redis = await ownRedis(t);
    await redis.child.stop();
    const deployment = await deploy(t, [], { redis, env: { HALFSYNC_SHUTDOWN_MS: "1000" } });
    const processes = ["gateway", "worker", "completer", "lf"].map((role) => deployment.spawn(role));
    for (const process of processes) {
      await process.logged(/^serving metrics/);
      assert.equal((await fetch(`${process.httpUrl}/readyz`)).status, 503);
    }
    const client = await deployment.connect("counter");
    client.send("early");
    await redis.start();
    assert.equal((await client.take(2))[1], "1 early");
    await Promise.all(processes.map((process) => process.ready()));

    client.send("wait 500");
    await untilWaiting(deployment);
    await redis.child.kill();
    for (const process of processes) process.signal("SIGTERM");
    await until("every exit", () => processes.every((process) => process.hasExited), 10_000);
    assert.deepEqual(await Promise.all(processes.map((process) => process.exited)), [0, 0, 0, 0]);
  });

  test("an eviction policy is refused at the start; set later, it is logged and drops no connection", async (t) => {
    const redis = await ownRedis(t);
    const deployment = await deploy(t, ["start"], { redis });
    const client = await greeted(deployment);
    await withRedis(redis.url, async (admin) => {
      await admin.config("SET", "maxmemory-policy", "allkeys-lru");
      await admin.client("KILL", "TYPE", "normal");
    });
    assert.match((await deployment.gateway.logged(/no longer fit/)).error, /allkeys-lru/);
    await exchange(client);

    const late = deployment.spawn("worker");
    assert.equal(await late.exited, 1);
    assert.match(late.output, /maxmemory-policy allkeys-lru.*Set it to noeviction.*HS_REDIS_UNSAFE/);
  });

  test("while Redis refuses writes, no process is ready, the status says why, and frames wait", async (t) => {
    const redis = await ownRedis(t);
    const deployment = await deploy(t, ["start"], { redis });
    const client = await assertServes(deployment);
    await callRedis(redis, "CONFIG", "SET", "min-replicas-to-write", 1);
    client.send("waits");
    const late = deployment.spawn("worker");
    for (const process of deployment.processes) {
      await process.logged(/^serving metrics/);
      assert.match((await process.logged(/^Redis refuses writes/)).error, /NOREPLICAS/);
      assert.equal((await fetch(`${process.httpUrl}/readyz`)).status, 503);
    }
    const { findings } = await deployment.commandJson("status");
    assert.deepEqual(
      findings.map(({ code }) => code),
      ["redis-refuses-writes"],
    );
    assert.match(findings[0].advice, /min-replicas-to-write/);

    await callRedis(redis, "CONFIG", "SET", "min-replicas-to-write", 0);
    await assertAnswered(client, "waits");
    await late.ready();
    await until("readiness", async () => (await fetch(`${deployment.gateway.httpUrl}/readyz`)).ok);
  });
});
