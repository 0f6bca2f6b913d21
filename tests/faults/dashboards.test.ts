// What BullMQ's own `drain`, `pause` and `add` do, as a queue dashboard offers them.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { actorQueue, inputQueue, taskQueue } from "@halfsync/wire";
import { needs } from "../harness/needs.ts";
import { until } from "../harness/until.ts";
import { ask, countOf, hears, opened, start } from "./loss-app.ts";

async function running(t) {
  const rig = await start(t);
  rig.worker();
  const gateway = await rig.gateway();
  return { rig, gateway, link: await opened(gateway) };
}

/** Sends a line whose job waits in a paused queue, and drains that. */
async function drainAfter(rig, name, link, line) {
  await rig.queue(name, async (queue) => {
    await queue.pause();
    link.feed(`${line}\n`);
    await until("the job", () => queue.getJobCountByTypes("waiting", "prioritized"));
    await queue.drain();
    await queue.resume();
  });
}

describe("an operator uses BullMQ", { ...needs("redis-server"), concurrency: true }, () => {
  test("a frame whose job was drained is queued again, and the job is no longer counted", async (t) => {
    const { rig, link } = await running(t);
    await drainAfter(rig, inputQueue("main"), link, "say again");
    await hears(link, "again");
    await until("the count", () =>
      rig.redis(async (redis) => (await redis.hget(rig.key("usage"), "queued:main")) === "0"),
    );
    assert.equal(countOf(link, "again"), 1);
  });

  test("an actor whose job was drained runs again", async (t) => {
    const { rig, link } = await running(t);
    await ask(link, "join room", "attached");
    await drainAfter(rig, actorQueue("main"), link, "say again");
    await ask(link, "say next", "next");
    assert.equal(countOf(link, "again"), 1);
  });

  test("a task whose job was drained fails", async (t) => {
    const { rig, link } = await running(t);
    await drainAfter(rig, taskQueue("main"), link, "start");
    await hears(link, "failed");
    assert.equal(countOf(link, "running"), 0);
  });

  test("a gateway that has ended is wound up though its batch was drained", async (t) => {
    const { rig, gateway, link } = await running(t);
    await drainAfter(rig, inputQueue("main"), link, "say lost");
    await gateway.port.leave();
    await until("the end", () => rig.redis(async (redis) => (await redis.keys(rig.key("gateway:*"))).length === 0));
    assert.deepEqual(rig.seen, [`close ${link.connection.id}`]);
  });

  test("a paused queue keeps its jobs until it is resumed, and others go on", async (t) => {
    const { rig, gateway, link } = await running(t);
    await rig.queue(taskQueue("main"), (queue) => queue.pause());
    link.feed("start\n");
    for (let round = 0; round < 20; round++) await ask(await opened(gateway), "say here", "here");
    assert.equal(countOf(link, "running"), 0);
    await rig.queue(taskQueue("main"), (queue) => queue.resume());
    await hears(link, "running");
  });

  test("a foreign job fails with the reason, in any queue", async (t) => {
    const { rig, link } = await running(t);
    for (const name of [inputQueue("main"), actorQueue("main"), taskQueue("main")]) {
      await rig.queue(name, async (queue) => {
        const { id } = await queue.add("greet", { to: "ada" });
        await until("the failure", async () => (await queue.getJobState(id)) === "failed");
        assert.match((await queue.getJob(id)).failedReason, /only the jobs that it has added itself/);
      });
    }
    await ask(link, "join room", "attached");
  });
});
