import assert from "node:assert/strict";
import { test } from "node:test";
import { RedisBroker } from "@halfsync/broker-redis";
import { COMPLETION_QUEUE, inputQueue, randomId, readCompletion, receiptFor } from "@halfsync/wire";
import { commitOf, forEachBroker, openBroker, redis } from "../../../tests/harness/broker-rig.ts";
import { FaultyProxy } from "../../../tests/harness/proxy.ts";
import { withRedis } from "../../../tests/harness/redis.ts";
import { SILENT_LOG } from "../../../tests/harness/silent-log.ts";
import { until } from "../../../tests/harness/until.ts";

const never = new AbortController().signal;
const QUEUE = inputQueue("p");

forEachBroker((kind) => {
  test("a job that is handed back keeps its place and its progress, and its old holder is fenced", async (t) => {
    const { gateway, take } = openBroker(t, kind);
    const { port, entries, enqueue } = await gateway();
    await enqueue(1, "first");
    await enqueue(2, "second");
    const job = await take();
    assert.equal(await job.commit(commitOf(port, "a", { progress: [["run-0", Buffer.from("half")]] })), true);
    await job.handBack();

    const successor = await take();
    assert.deepEqual([String(successor.data.payload), String(successor.data.progress)], ["first", "run-0,half"]);
    assert.equal(await job.commit(commitOf(port, "from the old holder")), false);
    assert.equal(await successor.commit(commitOf(port, "b", { isLast: true })), true);
    await until("both entries", () => entries.length === 2);
    assert.deepEqual(entries, ["a", "b"]);
  });

  test("a remote effect reaches each gateway once, and their reports merge into one completion", async (t) => {
    const { gateway, take, poller } = openBroker(t, kind);
    const [home, other] = [await gateway(), await gateway()];
    await home.enqueue(1, "batch");
    const receipts = [receiptFor({ protocol: "p", groups: ["g"] }, { id: "r", at: 0, key: "k" })];
    const remote = { audience: "all", entry: Buffer.from("remote"), receipts };
    await (await take()).commit(commitOf(home.port, "own", { isLast: true, remote }));
    await until("the entries", () => home.entries.length && other.entries.length);
    assert.deepEqual([home.entries, other.entries], [["own"], ["remote"]]);

    for (const _ of ["once", "again"]) await home.port.report([["r", '{"written":["a"],"failed":[]}']]);
    assert.deepEqual(await poller.take([COMPLETION_QUEUE]), []);
    await other.port.report([["r", '{"written":["b"],"failed":["c"]}']]);
    const { completion } = readCompletion(String((await take(COMPLETION_QUEUE)).data.payload));
    assert.partialDeepStrictEqual(completion, { key: "k", written: ["a", "b"], failed: ["c"] });
  });

  test("a quiet job passes a backlog, which is not starved", async (t) => {
    const { gateway, take, poller } = openBroker(t, kind);
    const { port } = await gateway();
    const batch = (number, isBacklog) => ({ number, protocol: "p", isBacklog, blob: Buffer.from(`${isBacklog}`) });
    await port.enqueue([batch(1, true), ...Array.from({ length: 200 }, (_, at) => batch(at + 2, false))]);
    assert.equal(
      String((await until("a job", async () => (await poller.take([QUEUE], { isQuietOnly: true }))[0])).data.payload),
      "false",
    );
    let takes = 1;
    while (!(await take()).data.isBacklog) takes++;
    assert.ok(takes < 150, `the backlog came at take ${takes}`);
  });

  test("a deferred job comes back after its delay, with its new payload and progress alone", async (t) => {
    const { gateway, take, poller } = openBroker(t, kind);
    const { port, enqueue } = await gateway();
    await enqueue(1, "whole");
    const job = await take();
    await job.commit(commitOf(port, "a", { progress: [["finished", Buffer.of(1, 0)]] }));
    const deferral = { delayMs: 200, payload: Buffer.from("rest") };
    await job.commit(commitOf(port, "b", { isLast: true, deferral, progress: [["run-0", Buffer.from("x")]] }));
    assert.deepEqual(await poller.take([QUEUE], { isQuietOnly: true }), []);
    const { payload, progress, delayedMs } = (await take()).data;
    assert.deepEqual([String(payload), String(progress)], ["rest", "run-0,x"]);
    assert.ok(delayedMs >= 200);
    assert.equal(await job.commit(commitOf(port, "from the old holder")), false);
  });

  test("while a gateway is congested its large commits wait, and small ones pass", async (t) => {
    const { gateway, take, broker } = openBroker(t, kind);
    const { port, entries, enqueue } = await gateway();
    await enqueue(1, "large");
    await enqueue(2, "small");
    const [large, small] = [await take(), await take()];
    port.setCongested(true);
    const largeWindow = (client) => client.keys(`*${port.id}:window`).then(([key]) => key && client.hget(key, "large"));
    if (kind === "redis")
      await until("the window to close", async () => (await withRedis(redis.url, largeWindow)) === "0");
    const waiting = large.commit(commitOf(port, "large", { isLast: true, isLarge: true }));
    await small.commit(commitOf(port, "small", { isLast: true }));
    await until("the small entry", () => entries.length > 0);
    assert.equal((await broker.status()).queues.find(({ name }) => name === QUEUE).active, 1);
    port.setCongested(false);
    await waiting;
    await until("both entries", () => entries.length === 2);
    assert.deepEqual(entries, ["small", "large"]);
  });

  test("a leader that hands over keeps the lock until it has a job", async (t) => {
    const { broker, gateway, poller } = openBroker(t, kind);
    const { enqueue } = await gateway();
    const lease = await broker.lock("l").acquire(never);
    const follower = broker.lock("l").acquire(never);
    assert.deepEqual(await poller.take([QUEUE], { lease, handsOver: true, isQuietOnly: true }), []);
    assert.equal(await lease.keep(), true);
    await enqueue(1, "batch");
    await until(
      "a job",
      async () => (await lease.keep()) && (await poller.take([QUEUE], { lease, handsOver: true }))[0],
    );
    await lease.release();
    assert.deepEqual([lease.isHeld, (await follower).isHeld], [false, true]);
  });

  test("a release wakes the waiter, and a released lease can neither poll nor release", async (t) => {
    const { broker, gateway, poller } = openBroker(t, kind);
    await (await gateway()).enqueue(1, "batch");
    const first = await broker.lock("l").acquire(never);
    const waiting = broker.lock("l").acquire(never);
    await first.release();
    const second = await waiting;
    await first.release();
    assert.deepEqual(await poller.take([QUEUE], { lease: first }), []);
    assert.ok(
      await until("a job", async () => (await second.keep()) && (await poller.take([QUEUE], { lease: second }))[0]),
    );
  });
});

for (const size of [1, 100_000]) {
  test(`in Redis, a batch of ${size} bytes is run once however often it is sent, and is kept until it ends`, async (t) => {
    const { gateway, take } = openBroker(t, "redis");
    const { port, enqueue } = await gateway();
    const [first, second] = ["1".repeat(size), "2".repeat(size)];
    const lifetimes = () =>
      withRedis(redis.url, async (client) =>
        Promise.all((await client.keys(`*${port.id}-*`)).map((key) => client.pttl(key))),
      );
    for (const _ of ["once", "again"]) await enqueue(1, first);
    assert.deepEqual(new Set(await lifetimes()), new Set([-1]));
    const job = await take();
    assert.equal(String(job.data.payload), first);
    await job.commit(commitOf(port, "", { isLast: true }));
    assert.deepEqual(await lifetimes(), []);

    await enqueue(1, first);
    assert.ok(!(await lifetimes()).includes(-1));
    await enqueue(2, second);
    assert.equal(String((await take()).data.payload), second);
  });
}

test("in Redis, commits wait while their gateway is far behind, and go on once it has ended", async (t) => {
  const proxy = await FaultyProxy.start(Number(new URL(redis.url).port));
  const prefix = randomId();
  const [near, far] = [redis, proxy].map(({ url }) => new RedisBroker(url, prefix, SILENT_LOG));
  t.after(() => [near.close(), far.close(), proxy.stop()]);
  const port = far.gateway({ onEntry() {}, onAudit() {}, onReaped() {} });
  await port.enqueue([{ number: 1, protocol: "p", blob: Buffer.from("batch") }]);
  const poller = near.poller();
  const job = await until("the job", async () => near.isConnected && (await poller.take([QUEUE]))[0]);
  const ask = (command, name, ...args) =>
    withRedis(redis.url, (client) => client[command](`{${prefix}}:gateway:${port.id}:${name}`, ...args));
  const windowChecks = () =>
    withRedis(redis.url, async (client) =>
      Number(/cmdstat_hmget:calls=(\d+)/.exec(await client.info("commandstats"))?.[1] ?? 0),
    );
  await until("the window", () => ask("hget", "window", "large"));

  const restore = proxy.silence();
  const earlier = await windowChecks();
  const committing = (async () => {
    for (let count = 0; count < 12; count++)
      assert.ok(await job.commit(commitOf(port, "x".repeat(2 ** 22), { isLarge: true })));
  })();
  await until("the worker has checked again and again", async () => (await windowChecks()) > earlier + 20);
  // The stream may also hold the answer to the gateway's first audit.
  const entries = await ask("xrange", "effects", "-", "+");
  assert.equal(entries.filter(([, [kind]]) => kind === "entry").length, 1);
  restore();
  await port.leave();
  await committing;
});
