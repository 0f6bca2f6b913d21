// Our Lua calls BullMQ's scripts and writes its keys, and neither is a public interface. These tests guard an upgrade.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { after, test } from "node:test";
import { inputQueue, NO_BYTES, packRemoteEffects } from "@halfsync/wire";
import { Queue, Worker } from "bullmq";
import bullmq from "bullmq/dist/cjs/scripts/index.js";
import { Redis } from "ioredis";
import { startRedis } from "../../../../tests/harness/redis.ts";
import { SILENT_LOG } from "../../../../tests/harness/silent-log.ts";
import { until } from "../../../../tests/harness/until.ts";
import { RedisBroker } from "../index.ts";

const ignore = () => {};
const server = await startRedis();
after(() => server.stop());

const folder = new URL("./lua/modules/", import.meta.url);
const calls = readdirSync(folder).flatMap((file) => {
  const source = readFileSync(new URL(file, folder), "utf8");
  return [...source.matchAll(/require\('bullmq\/(\w+)'\)\(\w+,\s*\{([^}]*)\}/g)].map(([, name, keys]) => {
    return { file, name, keys: keys.split(",").length };
  });
});

test("each BullMQ script gets as many keys as it declares", () => {
  assert.deepEqual(
    calls.map(({ name }) => name),
    ["extendLock", "moveJobFromActiveToWait", "moveToDelayed", "moveStalledJobsToWait"],
  );
  for (const { file, name, keys } of calls) assert.equal(keys, bullmq[name].keys, `${name} in ${file}`);
});

test("BullMQ's own Queue sees a batch waiting, active, handed back, stalled and gone", async (t) => {
  const name = inputQueue("echo");
  const open = () => {
    const broker = new RedisBroker(server.url, "guard", SILENT_LOG);
    t.after(() => broker.close());
    return broker;
  };
  const take = (broker) => {
    const poller = broker.poller();
    return until("a job", async () => (await poller.take([name]))[0]);
  };
  const connection = new Redis(server.url, { protocol: 2 });
  const queue = new Queue(name, { connection, prefix: "{guard}", skipMetasUpdate: true });
  t.after(() => queue.close().then(() => connection.disconnect()));
  const [broker, dying] = [open(), open()];
  const port = broker.gateway({ onEntry: ignore, onAudit: ignore, onReaped: ignore });
  const id = `${port.id}-1`;

  async function assertCounts(waiting, active) {
    const counts = await queue.getJobCounts("waiting", "active", "completed", "failed");
    assert.deepEqual([counts.waiting, counts.active, counts.completed, counts.failed], [waiting, active, 0, 0]);
    const ours = (await broker.status()).queues.find((each) => each.name === name);
    assert.deepEqual([ours?.waiting ?? 0, ours?.active ?? 0], [waiting, active]);
  }

  await until("Redis is reached", () => broker.isConnected && port.isRegistered);
  await port.enqueue([{ number: 1, protocol: "echo", blob: Buffer.from("payload") }]);
  await assertCounts(1, 0);
  assert.equal(await queue.getJobState(id), "waiting");
  assert.equal((await queue.getJob(id)).name, "batch");

  const first = await take(broker);
  await assertCounts(0, 1);
  assert.equal(await queue.getJobState(id), "active");
  await first.handBack();
  await assertCounts(1, 0);

  await take(dying);
  dying.close();
  const inherited = await take(broker);
  assert.equal((await queue.getJob(id)).stalledCounter, 1);
  assert.deepEqual([inherited.data.stalls, String(inherited.data.payload)], [1, "payload"]);
  await assertCounts(0, 1);

  // As a recovery pass does with every active job.
  await connection.sadd(queue.toKey("stalled"), id);
  const emptyCommit = {
    progress: [],
    homes: [{ gateway: port.id, entries: [NO_BYTES], records: [], stateBytes: 0 }],
    remote: packRemoteEffects([], [], ""),
    answers: [],
    parked: [],
  };
  assert.equal(await inherited.commit({ ...emptyCommit, isLast: true, batch: 1 }), true);
  await assertCounts(0, 0);
  const left = (await connection.keys(queue.toKey("*"))).map((key) => key.split(":").at(-1));
  assert.deepEqual(left.filter((key) => key !== "stalled-check").sort(), ["meta"]);
});

test("our Lua and BullMQ leave the same keys in Redis, whichever adds a job and whichever takes it", async (t) => {
  const name = inputQueue("echo");
  const connection = new Redis(server.url, { protocol: 2, maxRetriesPerRequest: null });
  t.after(() => connection.disconnect());

  async function open(prefix) {
    const broker = new RedisBroker(server.url, prefix, SILENT_LOG);
    const options = { connection, prefix: `{${prefix}}`, skipMetasUpdate: true };
    const [queue, worker] = [new Queue(name, options), new Worker(name, null, options)];
    t.after(() => Promise.all([broker.close(), queue.close(), worker.close(true)]));
    const port = broker.gateway({ onEntry: ignore, onAudit: ignore });
    const poller = broker.poller();
    await until("Redis is reached", () => broker.isConnected && port.isRegistered);
    const idOf = (number) => `${port.id}-${number}`;
    const add = {
      ours: (number, isBacklog) => port.enqueue([{ number, protocol: "echo", isBacklog, blob: Buffer.from("x") }]),
      async theirs(number, isBacklog) {
        await queue.add("batch", {}, { jobId: idOf(number), priority: Number(isBacklog) });
        await connection.hset(queue.toKey(idOf(number)), "payload", "x");
      },
    };
    const take = {
      ours: () => until("a job", async () => (await poller.take([name], { isQuietOnly: true }))[0]),
      theirs: () => worker.getNextJob("token", { block: false }),
    };
    async function read() {
      const key = (part) => queue.toKey(part);
      const jobs = [1, 2, 3, 4].map(async (number) => {
        const { name, data, priority, attemptsStarted, timestamp } = await queue.getJob(idOf(number));
        const isLocked = (await connection.pttl(key(`${idOf(number)}:lock`))) > 0;
        return { name, data, priority, attemptsStarted, isLocked, isNew: Date.now() - timestamp < 60_000 };
      });
      const lists = ["wait", "active"].map((list) => connection.lrange(key(list), 0, -1));
      const sets = ["prioritized", "marker"].map((set) => connection.zrange(key(set), 0, -1, "WITHSCORES"));
      return JSON.stringify(await Promise.all([...jobs, ...lists, ...sets])).replaceAll(port.id, "");
    }
    return { add, take, read };
  }

  async function stateAfter(adder, taker) {
    const { add, take, read } = await open(`${adder}-${taker}`);
    for (const number of [1, 2, 3, 4]) await add[adder](number, number % 2 === 1);
    await take[taker]();
    return read();
  }

  const expected = await stateAfter("theirs", "theirs");
  assert.match(expected, /\["-4"\],\["-2"\],\["-1","4294967297","-3","4294967298"\]/);
  assert.equal(await stateAfter("ours", "ours"), expected);
  assert.equal(await stateAfter("ours", "theirs"), expected);
  assert.equal(await stateAfter("theirs", "ours"), expected);
});
