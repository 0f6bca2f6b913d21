import assert from "node:assert/strict";
import { test } from "node:test";
import { startRedis } from "../../../../tests/harness/redis.ts";
import { SILENT_LOG } from "../../../../tests/harness/silent-log.ts";
import { until } from "../../../../tests/harness/until.ts";
import { RedisConnection } from "../connection/connection.ts";
import { connector } from "../connection/open.ts";
import { StreamReader } from "./stream-reader.ts";

test("a client reads each reply once, across a reconnect and though the stream's ids go back", async (t) => {
  const server = await startRedis();
  const [reading, writing] = [1, 2].map(() => new RedisConnection(connector(server.url, "s")(), "s", SILENT_LOG));
  t.after(() => [reading.close(), writing.close(), server.stop()].at(-1));
  await until("Redis is reached", () => reading.isConnected && writing.isConnected);
  const [key, read] = [writing.key("client", "c"), []];
  void new StreamReader(reading, key).follow((_kind, value) => {
    if (read.push(String(value)) === 1) reading.reset("the entry has been handed on, and not yet deleted");
  });

  await writing.client.xadd(key, "2000-0", "answer", "first");
  await until("its removal", async () => (await writing.client.xlen(key)) === 0);
  // As on a new primary that lacks the stream, and whose clock is behind.
  await writing.client.del(key);
  await writing.client.xadd(key, "1000-0", "answer", "second");
  await until("the second", () => read.includes("second"));
  assert.deepEqual(read, ["first", "second"]);
});
