import assert from "node:assert/strict";
import { test } from "node:test";
import { ownProxy, ownRedis } from "../../../../tests/faults/setup.ts";
import { needs } from "../../../../tests/harness/needs.ts";
import { SILENT_LOG } from "../../../../tests/harness/silent-log.ts";
import { until } from "../../../../tests/harness/until.ts";
import { RedisConnection } from "./connection.ts";
import { connector } from "./open.ts";
import { SilenceWatch } from "./silence.ts";

test(
  "once one connection is found dead, a silent upload on another gets no extra time",
  needs("redis-server"),
  async (t) => {
    const proxy = await ownProxy(t, await ownRedis(t));
    const watch = new SilenceWatch();
    const open = () => new RedisConnection(connector(proxy.url, "test")(), "silence", SILENT_LOG);
    const connections = [open(), open()];
    t.after(() => {
      for (const each of [watch, ...connections]) each.close();
    });
    for (const connection of connections) watch.add(connection);
    await until("both connections", () => connections.every(({ isConnected }) => isConnected));

    const [control, data] = connections;
    proxy.silence()();
    await assert.rejects(control.send("ping", []));
    // By itself, this upload would be given over two minutes.
    let reply;
    void data.retry(() => data.send("set", ["large", Buffer.alloc(2 ** 21)])).then((result) => (reply = result));
    assert.equal(String(await until("the upload to be sent again", () => reply)), "OK");
  },
);
