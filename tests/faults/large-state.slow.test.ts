import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { gate } from "../behaviour/suite.ts";
import { keyOf, redisFigure } from "../harness/keys.ts";
import { needs } from "../harness/needs.ts";
import { withRedis } from "../harness/redis.ts";
import { until } from "../harness/until.ts";
import { assertAnswered, assertIdle, closesOf, crowd, deploy, exchange, gatewayIdOf, reaches } from "./setup.ts";

const call = (deployment, ...command) => withRedis(deployment.redis.url, (redis) => redis.callBuffer(...command));

const gatewayKey = (deployment, client, name) => keyOf(deployment, `gateway:${gatewayIdOf(client)}:${name}`);

/** Gives each client 13 KB of state, and goes on until Redis has a patch for each. */
async function growUntilPatched(deployment, clients) {
  for (const client of clients) await exchange(client, "remember 200");
  await until("the patches", async () => {
    for (const client of clients) await exchange(client);
    return (await call(deployment, "HLEN", gatewayKey(deployment, clients[0], "patches"))) === clients.length;
  });
}

describe("a large state, which travels as a patch", { ...needs("redis-server"), concurrency: 2 }, () => {
  test("is whole in every callback: on any worker, in a retry, when parked, and at the close", async (t) => {
    const deployment = await deploy(t, ["gateway", "worker", "worker"], {
      env: { HALFSYNC_SHUTDOWN_MS: "3000", PARKS_MISTAKES: "1" },
    });
    const clients = await crowd(deployment, 3);
    const [busy, retrying, parked] = clients;
    await growUntilPatched(deployment, clients);

    const received = () => redisFigure(deployment.redis, "total_net_input_bytes");
    const before = await received();
    for (let left = 100; left > 0; left--) await exchange(busy, "remember");
    const bytes = ((await received()) - before) / 100;
    assert.ok(bytes < 13_000, `Redis got ${bytes} bytes a frame, where three copies of the state take 39,000.`);

    const { path, open } = gate(t);
    const lines = ["remember", `need ${path}`, "remember 100", "stumble", "ping"];
    retrying.send(lines);
    await reaches(deployment, "halfsync_retries_total", 2);
    open();
    await assertAnswered(retrying, ...lines);

    parked.send("park");
    assert.deepEqual(await closesOf(deployment, [parked]), [["error", parked.frames]]);
    const [{ id }] = await deployment.commandJson("parked", "list");
    const [{ state }] = await deployment.commandJson("parked", "show", id);
    assert.deepEqual([state.frames, state.lines.length], [parked.frames, 200]);
    await deployment.commandJson("parked", "drop", "--all");

    // With no worker to take them, the closes are left to the reaper.
    await growUntilPatched(deployment, [busy, retrying]);
    await Promise.all(deployment.workers.map((worker) => worker.stop()));
    busy.send("ping");
    retrying.send("ping");
    await reaches(deployment.gateway, "halfsync_queue_waiting_jobs", 1);
    await reaches(
      deployment.gateway,
      "halfsync_frames_received_total",
      busy.frames + retrying.frames + parked.frames + 3,
    );
    await deployment.gateway.stop();
    await deployment.add("worker");
    const expected = [busy, retrying].map(({ frames }) => ["shutdown", frames + 1]);
    assert.deepEqual(await closesOf(deployment, [busy, retrying]), expected);
    await assertIdle(deployment);
  });

  test("comes from the gateway again when Redis has lost its base, or everything", async (t) => {
    const deployment = await deploy(t, ["gateway", "worker"]);
    const clients = await crowd(deployment, 2);
    const [outdated, missing] = clients;
    await growUntilPatched(deployment, clients);
    const key = gatewayKey(deployment, outdated, "sessions");
    const numberOf = ({ id }) => id.split("-")[1];
    const other = await call(deployment, "HGET", key, numberOf(missing));

    // A replica that was behind would have another record, or none.
    await call(deployment, "HSET", key, numberOf(outdated), other);
    await call(deployment, "HDEL", key, numberOf(missing));
    await call(deployment, "CLIENT", "KILL", "TYPE", "normal");
    for (const client of clients) await exchange(client);
    assert.notDeepEqual(await call(deployment, "HGET", key, numberOf(outdated)), other);
    assert.equal(await call(deployment, "HLEN", key), 2);

    await growUntilPatched(deployment, clients);
    await call(deployment, "FLUSHALL");
    await until("the records", async () => (await call(deployment, "HLEN", key)) === 2);
    for (const client of clients) await exchange(client);
    await assertIdle(deployment);
    assert.deepEqual(
      await closesOf(deployment, clients),
      clients.map(({ frames }) => ["shutdown", frames]),
    );
  });
});
