import assert from "node:assert/strict";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { describe, test } from "node:test";
import { inputQueue, NO_BYTES, NO_REMOTE_EFFECTS } from "@halfsync/wire";
import { redisFigure } from "../../../../tests/harness/keys.ts";
import { needs } from "../../../../tests/harness/needs.ts";
import { RedisServer } from "../../../../tests/harness/redis.ts";
import { SILENT_LOG } from "../../../../tests/harness/silent-log.ts";
import { until } from "../../../../tests/harness/until.ts";
import { RedisConnection } from "../connection/connection.ts";
import { SOURCES } from "../connection/scripts.ts";
import { RedisBroker } from "../index.ts";

const LIMIT = 2 ** 25;

async function startLimited(t, ...args) {
  const server = await RedisServer.start(["--maxmemory", LIMIT, "--appendonly", "no", ...args]);
  t.after(() => server.stop());
  return server;
}

/** A gateway, and this many of its batches as jobs. */
async function open(t, url, count) {
  const broker = new RedisBroker(url, "memory", SILENT_LOG);
  t.after(() => broker.close());
  const port = broker.gateway({ onEntry() {}, onAudit() {} });
  await until("Redis is reached", () => Promise.race([broker.refusal, broker.isConnected && port.isRegistered]));
  await port.enqueue(Array.from({ length: count }, (_, at) => ({ number: at + 1, protocol: "p", blob: Buffer.of(0) })));
  const [poller, jobs] = [broker.poller(), []];
  await until("the jobs", async () => jobs.push(...(await poller.take([inputQueue("p")], { ahead: count }))) === count);
  return { broker, port, jobs };
}

/** A commit that stores a session of this size, unless Redis is half full. */
function storing(gateway, connection, bytes) {
  const limit = bytes > 1 ? { held: LIMIT, ceiling: 0.5, lastResort: "" } : undefined;
  return {
    ...{ isLast: true, progress: [], remote: NO_REMOTE_EFFECTS, answers: [], parked: [] },
    batch: connection,
    homes: [{ gateway, entries: [NO_BYTES], records: [[connection, Buffer.alloc(bytes, 1)]], stateBytes: bytes }],
    growth: [{ share: "state", bytes, limit }],
  };
}

test("no script calls INFO", () => {
  for (const [name, { lua }] of SOURCES) assert.doesNotMatch(lua, /["']INFO["']/i, name);
});

describe("Redis's memory", needs("redis-server"), () => {
  test("commits that all read the memory before any is applied stop at their ceiling", async (t) => {
    const server = await startLimited(t);
    const { port, jobs } = await open(t, server.url, 300);
    const applied = await Promise.all(jobs.map((job, at) => job.commit(storing(port.id, at + 1, 100_000))));
    assert.ok(applied.includes(true) && applied.includes(false));
    assert.ok((await redisFigure(server, "used_memory")) < 0.55 * LIMIT);
  });

  test("a small commit is one command", async (t) => {
    const { port, jobs } = await open(t, (await startLimited(t)).url, 1);
    const { mock } = t.mock.method(RedisConnection.prototype, "send");
    const committing = jobs[0].commit(storing(port.id, 1, 1));
    assert.deepEqual(
      mock.calls.map((call) => call.arguments[0]),
      ["eval"],
    );
    assert.equal(await committing, true);
  });

  test("all that looks at the memory works where only processes can call INFO", async (t) => {
    // Redis knows the command by another name, which a proxy gives it on the way there. A script passes no proxy.
    const server = await startLimited(t, "--rename-command", "INFO", "OFNI");
    const proxy = createServer((client) => {
      const redis = connect(server.port, "127.0.0.1");
      client.on("data", (data) => redis.write(data.toString("latin1").replaceAll("\ninfo\r", "\nofni\r"), "latin1"));
      client.on("error", () => {}).on("close", () => redis.destroy());
      redis.on("error", () => {}).pipe(client);
    });
    await once(proxy.listen(0, "127.0.0.1"), "listening");
    t.after(() => proxy.close());

    const { broker, port, jobs } = await open(t, `redis://127.0.0.1:${proxy.address().port}`, 1);
    const large = Buffer.alloc(2 ** 18);
    assert.equal(await jobs[0].commit(storing(port.id, 1, large.length)), true);
    assert.deepEqual(
      await broker.client("c", {}).post("messages", 1, { audience: "all", entry: large, receipts: [] }),
      [],
    );
    assert.equal(await port.storeLeftovers([[1, large]]), true);
    assert.equal((await broker.status()).redis.maxBytes, LIMIT);
  });
});
