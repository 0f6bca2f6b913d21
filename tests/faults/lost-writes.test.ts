import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { decodeRecord, decodeSession, inputQueue, stateBytesOf, taskQueue } from "@halfsync/wire";
import { needs } from "../harness/needs.ts";
import { until } from "../harness/until.ts";
import { ask, countOf, hangUp, hears, opened, start } from "./loss-app.ts";

async function running(t) {
  const rig = await start(t);
  const stopWorker = rig.worker();
  return { rig, stopWorker, gateway: await rig.gateway() };
}

const sessionsOf = (rig, { id }) => rig.redis((redis) => redis.hvalsBuffer(rig.key(`gateway:${id}:sessions`)));

describe("Redis loses writes", { ...needs("redis-server"), concurrency: 4 }, () => {
  test("a login that runs again for a connection that has gone blocks no later login", async (t) => {
    const { rig, gateway, stopWorker } = await running(t);
    await stopWorker();
    const ghost = gateway.connect();
    ghost.feed("login device\n");
    await until("the batch", () => rig.queue(inputQueue("main"), (queue) => queue.getWaitingCount()));
    const goBack = await rig.snapshot();
    const stopSecond = rig.worker();
    await hears(ghost, "attached");
    await hangUp(gateway, ghost);
    await stopSecond();

    // The gateway has found nothing to close by the time that the login runs again.
    await goBack();
    await until("the loss to be noticed", () => rig.warnings.length > 0);
    rig.worker();
    await until("the second login", () => rig.seen.filter((each) => each.startsWith("attach")).length === 2);
    const next = await opened(gateway);
    await ask(next, "login device", "attached");
    await ask(next, "who", `who ${next.connection.id}`);
  });

  test("a member whose close has passed its actor by blocks no later login", async (t) => {
    const { rig, gateway } = await running(t);
    const ghost = await opened(gateway);
    const [sessions, number] = [rig.key(`gateway:${gateway.id}:sessions`), ghost.connection.number];
    const unattached = await rig.redis((redis) => redis.hgetBuffer(sessions, number));
    await ask(ghost, "login device", "attached");
    // So does an open that is handled again.
    await rig.redis((redis) => redis.hset(sessions, number, unattached));
    const goBack = await rig.snapshot();
    await hangUp(gateway, ghost);
    await goBack();
    const next = await opened(gateway);
    await ask(next, "login device", "attached");
    await ask(next, "who", `who ${next.connection.id}`);
  });

  test("a lost attach is made again, and one that was kept is not", async (t) => {
    const { rig, gateway } = await running(t);
    const [kept, lost] = [await opened(gateway), await opened(gateway)];
    await ask(kept, "join room", "attached");
    const goBack = await rig.snapshot();
    await ask(lost, "join room", "attached");
    await goBack();
    await hears(lost, "attached", 2);
    await ask(kept, "who", `who ${kept.connection.id},${lost.connection.id}`);
    assert.equal(countOf(kept, "attached"), 1);

    await ask(await opened(gateway), "login room", "attached");
    assert.deepEqual([kept.endedAs, lost.endedAs], ["replaced", "replaced"]);
  });

  test("an exclusive login evicts an older one whose gateway missed that", async (t) => {
    const { rig, gateway } = await running(t);
    const other = await rig.gateway();
    const [older, newer] = [await opened(other), await opened(gateway)];
    await ask(older, "bind ada", "bound");
    const goBack = await rig.snapshot();
    const missing = t.mock.method(other, "onEntry", () => {});
    await ask(newer, "bind ada", "bound");
    await until("the eviction to be missed", () => missing.mock.callCount());
    missing.mock.restore();
    await goBack();
    assert.equal(await until("the eviction", () => older.endedAs), "replaced");
    await ask(newer, "say here", "here");
  });

  test("a task whose start was lost fails, and one whose cancel was lost is stopped", async (t) => {
    const { rig, gateway } = await running(t);
    const [cancelling, starting] = [await opened(gateway), await opened(gateway)];
    await ask(cancelling, "start", "running");
    const goBack = await rig.snapshot();
    await ask(cancelling, "cancel", "cancelled");
    await ask(starting, "start", "running");
    await goBack();
    await hears(starting, "failed");
    const jobs = () => rig.queue(taskQueue("main"), (queue) => queue.getJobCountByTypes("waiting", "active"));
    await until("the task to be stopped", async () => (await jobs()) === 0);
    assert.equal(countOf(cancelling, "cancelled"), 1);
  });

  test("a gateway whose registration was lost keeps its connections", async (t) => {
    const { rig } = await running(t);
    const goBack = await rig.snapshot();
    const link = await opened(await rig.gateway());
    await goBack();
    await ask(link, "say here", "here");
    assert.equal(link.endedAs, undefined);
  });

  for (const loss of ["an old snapshot", "an empty Redis"]) {
    test(`after ${loss}, sessions are stored and counted again, and get their closes from the reaper`, async (t) => {
      const { rig, gateway } = await running(t);
      const older = await opened(gateway);
      await ask(older, "keep old", "kept old");
      const goBack = loss === "an empty Redis" ? () => rig.empty() : await rig.snapshot();
      const newer = await opened(gateway);
      await ask(older, "keep latest", "kept latest");
      await ask(newer, "bind ada", "bound");
      const records = await sessionsOf(rig, gateway);
      const sessions = records.map((record) => decodeRecord(record).session);
      const bytes = sessions.reduce((sum, each) => sum + stateBytesOf(decodeSession(each), each.length), 0);

      await goBack();
      const counted = () => rig.redis((redis) => redis.hget(rig.key(`gateway:${gateway.id}:usage`), "state:main"));
      await until("the count", async () => Number(await counted()) === bytes);
      assert.deepEqual(await sessionsOf(rig, gateway), records);
      await gateway.port.leave();
      await until("the closes", () => rig.seen.length === 2);
      assert.deepEqual(rig.seen.toSorted(), [`close ${older.connection.id} latest`, `close ${newer.connection.id}`]);
    });
  }

  test("a reconnect that has lost nothing is unseen by the app, and lists no connection", async (t) => {
    const { rig, gateway } = await running(t);
    const link = await opened(gateway);
    await ask(link, "login device", "attached");
    await ask(link, "start", "running");
    const audits = t.mock.method(gateway, "onAudit").mock;
    await rig.reconnect();
    await until("the audit", () => audits.callCount());
    await ask(link, "say here", "here");
    assert.deepEqual(
      audits.calls.flatMap(({ arguments: [audit] }) => audit.inventory ?? []),
      [],
    );
    assert.deepEqual([link.text, rig.warnings], ["opened\r\nattached\r\nrunning\r\nhere\r\n", []]);
  });

  test("a member that the reaper could not know of blocks no later login", async (t) => {
    const { rig, gateway } = await running(t);
    await ask(await opened(gateway), "login device", "attached");
    await rig.redis((redis) => redis.del(rig.key(`gateway:${gateway.id}:sessions`)));
    await gateway.port.leave();
    await ask(await opened(await rig.gateway()), "login device", "attached");
    assert.deepEqual(
      rig.seen.filter((each) => each.startsWith("close")),
      [],
    );
  });
});
