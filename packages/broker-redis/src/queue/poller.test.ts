import assert from "node:assert/strict";
import { test } from "node:test";
import { inputQueue } from "@halfsync/wire";
import { startRedis } from "../../../../tests/harness/redis.ts";
import { SILENT_LOG } from "../../../../tests/harness/silent-log.ts";
import { until } from "../../../../tests/harness/until.ts";
import { RedisConnection } from "../connection/connection.ts";
import { RedisBroker } from "../index.ts";

test("when one take of several fails, the jobs of the others still reach the caller", async (t) => {
  const server = await startRedis();
  const broker = new RedisBroker(server.url, "poller", SILENT_LOG);
  t.after(() => {
    broker.close();
    return server.stop();
  });
  const port = broker.gateway({ onEntry() {}, onAudit() {}, onReaped() {} });
  await port.enqueue([1, 2, 3].map((number) => ({ number, protocol: "p", blob: Buffer.from(`batch ${number}`) })));
  const [poller, queues] = [broker.poller(), [inputQueue("p")]];
  await until("the first job", async () => (await poller.take(queues))[0]);

  const { script } = RedisConnection.prototype;
  let takes = 0;
  t.mock.method(RedisConnection.prototype, "script", function (name, args) {
    return name === "queue/take" && ++takes === 1 ? Promise.reject(new Error("lost")) : script.call(this, name, args);
  });
  const jobs = await poller.take(queues, { ahead: 3 });
  assert.deepEqual(
    jobs.map(({ data }) => String(data.payload)),
    ["batch 2", "batch 3"],
  );
});
