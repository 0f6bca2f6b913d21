import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { keyOf } from "../harness/keys.ts";
import { needs } from "../harness/needs.ts";
import { withRedis } from "../harness/redis.ts";
import { until } from "../harness/until.ts";
import {
  assertAnswered,
  crowd,
  deploy,
  exchange,
  gatewayIdOf,
  greeted,
  RUNNERS,
  reaches,
  sharedDeployment,
} from "./setup.ts";

/**
 * Depths of nesting, from one that any call stack can store to one that none can. In between, the check of a state may
 * pass although storing or loading it overflows the stack.
 */
const DEPTHS = [2000, 3000, 4000, 6000, 8000, 12_000, 16_000, 100_000];

describe("a release is at fault", { ...needs("redis-server"), concurrency: 2 }, () => {
  for (const [mode, runner] of RUNNERS) {
    test(`${mode}: frames whose state it cannot store wait for the rollback`, async (t) => {
      const deployment = await deploy(t, ["gateway"]);
      const bad = await deployment.add(runner, { HAS_BAD_STATE: "1" });
      const clients = await crowd(deployment, 5);
      for (const client of clients) client.send("first", "second");
      await reaches(bad, "halfsync_retries_total", 2 * clients.length);

      await bad.stop();
      await deployment.add(runner);
      for (const client of clients) await assertAnswered(client, "first", "second");
    });

    const shared = sharedDeployment(["gateway", runner]);

    test(`${mode}: state that is nested too deeply fails only its own frames`, async () => {
      const deployment = await shared();
      const [bystander, ...nesters] = await crowd(deployment, 1 + DEPTHS.length);
      // Optimized code has smaller stack frames, so a warm worker goes deeper before it overflows.
      const warmUp = Array(500).fill("nest 500");
      bystander.send(warmUp);
      await assertAnswered(bystander, ...warmUp);

      for (const [at, client] of nesters.entries()) {
        client.send(`nest ${DEPTHS[at]}`);
        await exchange(bystander);
      }
      // A second frame has the worker load whatever it stored.
      for (const client of nesters) client.send("ping");
      await until("the deepest to fail", () =>
        deployment.logs.some((log) => JSON.stringify(log).includes("HS_BAD_STATE")),
      );
      for (let round = 0; round < 20; round++) await exchange(bystander);
      await exchange(await greeted(deployment));
      assert.deepEqual(nesters.at(-1).lines, []);
      assert.equal(await deployment.metric("halfsync_thread_deaths_total"), 0);
    });

    test(`${mode}: a gateway that cannot decode an entry stays up, and says to upgrade`, async () => {
      const deployment = await shared();
      const client = await greeted(deployment);
      const effects = keyOf(deployment, `gateway:${gatewayIdOf(client)}:effects`);
      const [ofLaterFormat, cutShort] = [Buffer.from([99, 0, 0, 0]), Buffer.from([1, 0, 0])];
      for (const entry of [ofLaterFormat, cutShort]) {
        await withRedis(deployment.redis.url, (redis) => redis.xadd(effects, "*", "entry", entry));
        await exchange(client);
      }
      await deployment.gateway.until("it says to upgrade", () => /upgrade/i.test(deployment.gateway.output));
    });
  }
});
