import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { COMPLETION_QUEUE, inputQueue, taskId, taskQueue } from "@halfsync/wire";
import { GATEWAY_LEASE_MS, OUTAGE_MS } from "@halfsync/wire/limits";
import { Queue } from "bullmq";
import { commitOf, openBroker, redis } from "../../../../tests/harness/broker-rig.ts";
import { withRedis } from "../../../../tests/harness/redis.ts";
import { until } from "../../../../tests/harness/until.ts";

const HOUR_MS = 3_600_000;
const call = (...command) => withRedis(redis.url, (client) => client.call(...command));

const skip = process.env.TEST_REDIS === "cluster" && "it changes keys through a client that follows no redirection";

describe("what waits in Redis looks again", { concurrency: true, skip }, () => {
  // Redis keeps an expiry as a time, so a step back of its clock adds as much to each.
  test("a dead worker's job is taken over, though Redis's clock has stepped back", async (t) => {
    const dying = openBroker(t, "redis");
    const { port, enqueue } = await dying.gateway();
    await enqueue(1, "batch");
    await dying.take();
    dying.broker.close();
    assert.equal(await call("PEXPIRE", dying.key(`${inputQueue("p")}:${port.id}-1:lock`), HOUR_MS), 1);
    assert.equal(String((await openBroker(t, "redis", dying.prefix).take()).data.payload), "batch");
  });

  test("a dead holder's lock is taken over, though Redis's clock has stepped back", async (t) => {
    const { broker, key } = openBroker(t, "redis");
    await broker.lock("l").acquire(t.signal);
    assert.equal(await call("PEXPIRE", key("lock:l"), HOUR_MS), 1);
    assert.equal((await broker.lock("l").acquire(AbortSignal.timeout(20_000)))?.isHeld, true);
  });

  test("a dead gateway's lease ends between outages that keep coming, and no outage counts toward it", async (t) => {
    const { poller, key, broker } = openBroker(t, "redis");
    const [seconds] = await call("TIME");
    const [lastSeen, leftMs] = [1000 * seconds - 4 * OUTAGE_MS, GATEWAY_LEASE_MS / 4];
    await call("ZADD", key("gateways"), lastSeen + leftMs, "dead", lastSeen + GATEWAY_LEASE_MS, "live");
    await call("SET", key("gateways:served"), lastSeen);
    await until("Redis", () => broker.isConnected);
    await until("the end of the lease", async () => {
      await poller.take([inputQueue("p")]);
      return !(await call("ZSCORE", key("gateways"), "dead"));
    });
    assert.deepEqual(await call("ZRANGE", key("gateways"), 0, -1), ["live"]);
  });

  test("a gateway that was wound up is told so, and does not register again", async (t) => {
    const { gateway, poller, key } = openBroker(t, "redis");
    const onReaped = t.mock.fn();
    const { port } = await gateway({ onReaped });
    await withRedis(redis.url, (client) =>
      client.multi().zrem(key("gateways"), port.id).lpush(key("gateways:ended"), port.id).exec(),
    );
    await poller.take([inputQueue("p")]);
    await until("the news", () => onReaped.mock.callCount());
    assert.equal(await call("ZCARD", key("gateways")), 0);
  });

  test("a task gets the credit that was stored while its lease had lapsed, which no signal told of", async (t) => {
    const { gateway, take, key } = openBroker(t, "redis");
    const { port, enqueue } = await gateway();
    await enqueue(1, "batch");
    const id = taskId(`${port.id}-1`, 1);
    await (await take()).commit(commitOf(port, "", { tasks: [["p", id, Buffer.from("task")]] }));
    const heard = [];
    Object.assign(await take(taskQueue("p")), { onCredit: (credit) => heard.push(credit) });
    const job = key(`${taskQueue("p")}:${id}`);
    await withRedis(redis.url, (client) => client.multi().del(`${job}:lock`).hset(job, "credit", 5000).exec());
    await until("the credit", () => heard.length > 0);
    assert.deepEqual(heard, [5000]);
  });

  test("drained completions stop counting, though their queue is never empty", async (t) => {
    const { gateway, client, take, prefix, key } = openBroker(t, "redis");
    await gateway();
    const { post } = client();
    const receipts = [{ id: "r", isQueued: true, client: "", header: "{}", audience: [] }];
    const complete = () => post({ audience: [], entry: Buffer.of(), receipts });
    await complete();
    await take(COMPLETION_QUEUE);
    const counted = () => call("HGET", key("usage"), "completions:");
    const one = await counted();
    await complete();
    assert.equal(Number(await counted()), 2 * one);
    await withRedis(redis.url, (connection) =>
      new Queue(COMPLETION_QUEUE, { connection, prefix: `{${prefix}}` }).drain(),
    );
    await until("the recount", async () => (await counted()) === one);
  });
});
