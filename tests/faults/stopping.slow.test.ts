import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { needs } from "../harness/needs.ts";
import { withRedis } from "../harness/redis.ts";
import { closesOf, crowd, deploy, ownProxy, ownRedis, RUNNERS, reaches } from "./setup.ts";

const MB = 1e6;
const KILOBYTE_LINE = "x".repeat(998);

/** Opens connections, and then stops the worker, so that whatever they send has to wait. */
async function withoutWorker(t, runner, { size, redisArgs, network, env }) {
  const redis = await ownRedis(t, redisArgs);
  const deployment = await deploy(t, [runner], { redis });
  const { url } = await ownProxy(t, redis, network);
  const gateway = await deployment.add("gateway", { REDIS_URL: url, ...env });
  const clients = await crowd(deployment, size);
  await deployment.workers[0].stop();

  let received = 0;
  /** Has each of these clients send the lines, and waits until the gateway has read them. */
  async function send(senders, lines) {
    for (const client of senders) {
      client.send(lines);
      client.frames += lines.length;
      received += lines.length;
    }
    await reaches(gateway, "halfsync_frames_received_total", received);
  }
  return { deployment, gateway, clients, send };
}

/** Starts a worker, which must find every frame and then each close. */
async function assertAllHandled(deployment, runner, clients) {
  await deployment.add(runner);
  const expected = clients.map(({ frames }) => ["shutdown", frames]);
  assert.deepEqual(await closesOf(deployment, clients), expected);
}

/** Starts a worker, and returns how many of the clients' frames it never finds. */
async function countMissing(deployment, runner, clients) {
  await deployment.add(runner);
  const closes = await closesOf(deployment, clients);
  return clients.reduce((sum, { frames }, at) => sum + frames - closes[at][1], 0);
}

/** Stops a gateway that cannot store all that it holds, and returns the number of frames that it says were lost. */
async function stopWithLoss(gateway) {
  assert.equal(await gateway.stop(), 1, gateway.output);
  return (await gateway.logged(/frames were lost/)).frames;
}

// These tests wait for shutdown deadlines and for leases, so many can run at once.
describe("a gateway is stopped with frames that no worker has taken", {
  ...needs("redis-server"),
  concurrency: 4,
}, () => {
  for (const [mode, runner] of RUNNERS) {
    test(`${mode}: it stores them all over a network that needs a third of its deadline`, async (t) => {
      const network = { bytesPerSecond: 3 * MB };
      const { deployment, gateway, clients, send } = await withoutWorker(t, runner, { size: 40, network });
      // Each connection's one run in flight keeps the rest in the gateway.
      await send(clients, ["first"]);
      await send(clients, Array(200).fill(KILOBYTE_LINE));
      assert.equal(await gateway.stop(), 0, gateway.output);
      await assertAllHandled(deployment, runner, clients);
    });

    test(`${mode}: over a network that is too slow, it counts the loss and exits with 1`, async (t) => {
      const options = { size: 40, network: { bytesPerSecond: MB }, env: { HALFSYNC_SHUTDOWN_MS: "2000" } };
      const { deployment, gateway, clients, send } = await withoutWorker(t, runner, options);
      await send(clients, ["first"]);
      await send(clients, Array(200).fill(KILOBYTE_LINE));
      const reported = await stopWithLoss(gateway);
      const missing = await countMissing(deployment, runner, clients);
      // A write that Redis had not yet confirmed counts as lost, though it may have arrived.
      assert.ok(missing > 0 && missing <= reported && reported <= 8040, `${missing} missing, ${reported} reported`);
    });

    test(`${mode}: it stores them all though the queues are full`, async (t) => {
      const options = { size: 60, redisArgs: ["--maxmemory", "32mb"], env: { HALFSYNC_SHUTDOWN_MS: "5000" } };
      const { deployment, gateway, clients, send } = await withoutWorker(t, runner, options);
      await send(clients.slice(20), ["x".repeat(200_000)]);
      await gateway.logged(/Redis is nearly full/);
      await send(clients.slice(0, 20), Array(10).fill("reading"));
      assert.equal(await gateway.stop(), 0, gateway.output);
      await assertAllHandled(deployment, runner, clients);
    });

    test(`${mode}: if Redis is out of memory, it counts the loss and exits with 1`, async (t) => {
      const options = { size: 20, env: { HALFSYNC_SHUTDOWN_MS: "2000" } };
      const { deployment, gateway, clients, send } = await withoutWorker(t, runner, options);
      const limitRedis = (bytes) => withRedis(deployment.redis.url, (redis) => redis.config("SET", "maxmemory", bytes));
      await limitRedis(1);
      await send(clients, Array(10).fill("reading"));
      assert.equal(await stopWithLoss(gateway), 200);
      await limitRedis(0);
      assert.equal(await countMissing(deployment, runner, clients), 200);
    });

    test(`${mode}: frames behind a switch of mode are handled or parked`, async (t) => {
      const options = { size: 3, env: { HALFSYNC_SHUTDOWN_MS: "3000" } };
      const { deployment, gateway, clients, send } = await withoutWorker(t, runner, options);
      const [switchesInFlight, sendsAllAtOnce, switchesInLeftover] = clients;
      const behind = Array(10).fill("reading");
      await send([switchesInFlight], ["switch"]);
      await send([sendsAllAtOnce], ["switch", ...behind]);
      await send([switchesInLeftover], ["first"]);
      await send([switchesInLeftover], ["switch"]);
      await send(clients, behind);
      assert.equal(await gateway.stop(), 0, gateway.output);

      await deployment.add(runner);
      const closes = await closesOf(deployment, clients);
      const parked = await deployment.commandJson("parked", "list");
      const parkedOf = (client) => parked.filter(({ id, kind }) => kind === "frame" && id.startsWith(`${client.id}.`));
      assert.deepEqual(
        clients.map((client, at) => closes[at][1] + parkedOf(client).length),
        clients.map(({ frames }) => frames),
      );
    });
  }
});
