import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { needs } from "../harness/needs.ts";
import { until } from "../harness/until.ts";
import {
  assertIdle,
  closesOf,
  crowd,
  deploy,
  exchange,
  gatewayIdOf,
  greeted,
  RUNNERS,
  timed,
  untilWaiting,
} from "./setup.ts";

describe("a gateway ends", { ...needs("redis-server"), concurrency: 2 }, () => {
  for (const [mode, runner] of RUNNERS) {
    test(`${mode}: killed, its connections get their close, its completions settle, and nothing is left`, async (t) => {
      const deployment = await deploy(t, ["gateway", "gateway", runner, ...(mode === "hsha" ? ["completer"] : [])]);
      const [killed, survivor] = deployment.running("gateway");
      const clients = await crowd(deployment, 150, killed);
      const [sender, listener] = await crowd(deployment, 2, survivor);
      await Promise.all(clients.map((client) => exchange(client)));
      clients[0].send("wait 500");
      await untilWaiting(deployment);

      const closedMs = await timed(async () => {
        await killed.kill();
        await exchange(sender, "tell news");
        assert.deepEqual(
          await closesOf(deployment, clients),
          clients.map((_, index) => ["gateway-lost", index === 0 ? 2 : 1]),
        );
      });
      t.diagnostic(`every close had run after ${closedMs} ms`);
      assert.ok(closedMs < 15_000, `the closes took ${closedMs} ms`);
      assert.equal(await sender.next(), `completed news written=${listener.id} failed=`);
      await assertIdle(deployment);
    });

    test(`${mode}: stopped with no worker, it stores what waits, to be handled and closed later`, async (t) => {
      const deployment = await deploy(t, ["gateway", runner], { env: { HALFSYNC_SHUTDOWN_MS: "3000" } });
      const { gateway } = deployment;
      const known = await greeted(deployment);
      await exchange(known);
      await deployment.workers[0].stop();

      const unopened = await deployment.connect("counter");
      for (const client of [known, unopened]) client.send(Array(100).fill("ping"));
      await until("the frames", async () => (await gateway.metric("halfsync_frames_received_total")) === 201);
      assert.equal(await gateway.stop(), 0);
      assert.deepEqual([await known.rest(), await unopened.rest()], [[], []]);

      await deployment.add(runner);
      assert.deepEqual(await closesOf(deployment, [known, { id: known.id.replace(/1$/, "2") }]), [
        ["shutdown", 101],
        ["shutdown", 100],
      ]);
      await assertIdle(deployment);
    });
  }

  test("frozen past its lease, it drops its sockets and takes a new id", async (t) => {
    const deployment = await deploy(t, ["gateway", "worker"]);
    const { gateway } = deployment;
    const before = await greeted(deployment);
    await exchange(before);
    gateway.signal("SIGSTOP");
    before.send("too late");
    await closesOf(deployment, [before]);
    gateway.signal("SIGCONT");
    assert.deepEqual(await before.rest(), []);

    const after = await greeted(deployment);
    await exchange(after);
    assert.notEqual(gatewayIdOf(after), gatewayIdOf(before));
    await assertIdle(deployment);
    assert.deepEqual(await closesOf(deployment, [before]), [["gateway-lost", 1]]);
  });

  test("stopped, it refuses newcomers, answers what it has, and spreads the closes", async (t) => {
    const deployment = await deploy(t, ["gateway", "worker"]);
    const { gateway } = deployment;
    const clients = await crowd(deployment, 300, gateway);
    clients[0].send("wait 500");
    await untilWaiting(deployment);
    const spreadMs = timed(() => Promise.all(clients.map((client) => client.closed)));
    const status = gateway.stop();
    await Promise.race(clients.map((client) => client.closed));
    await assert.rejects(deployment.connect("counter", gateway), { code: "ECONNREFUSED" });

    assert.equal(await status, 0);
    assert.deepEqual(await clients[0].rest(), ["1 wait 500"]);
    assert.ok((await spreadMs) > 2500, "300 closes are 10 ms apart");
    assert.deepEqual(
      await closesOf(deployment, clients),
      clients.map((_, index) => ["shutdown", index === 0 ? 1 : 0]),
    );
  });
});
