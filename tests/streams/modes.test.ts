import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { gate } from "../behaviour/suite.ts";
import { MODES } from "../harness/deployment.ts";
import { busyKeys } from "../harness/keys.ts";
import { withRedis } from "../harness/redis.ts";
import { until } from "../harness/until.ts";
import { newDriver, numbers, start } from "./driver.ts";
import { history } from "./history.ts";
import { tasks } from "./tasks.ts";

for (const mode of MODES) {
  describe(`tasks and history in ${mode} mode`, () => {
    const driver = newDriver();
    before(() => driver.start({ mode, gateways: 2, completers: 0 }));
    after(() => driver.stop());
    history(driver);
    tasks(driver);
    if (mode === "memory") return;

    test("a task that is given up ends as failed, and its replay goes on from its state", async (t) => {
      const [client, fix] = [await driver.client(), gate(t)];
      client.send(start({ tokens: 4, throwAt: 2, failsForGoodUntil: fix.path }));
      assert.deepEqual(await client.take(3), ["0", "1", "end count failed"]);
      fix.open();
      assert.equal((await driver.deployment.command("parked", "replay", "--all")).status, 0);
      assert.deepEqual(await client.take(2), ["2", "3"]);
    });

    test("with its worker killed midway, the client gets each token once", async (t) => {
      const { path, open } = gate(t);
      const client = await driver.client();
      client.send(start({ tokens: 40, stopAt: 20, gate: path }));
      const { pid } = await driver.noted({ conn: client.id, event: "stopped" });
      await driver.deployment.workers.find((worker) => worker.pid === pid).kill();
      open();
      assert.deepEqual(await client.take(41), [...numbers(0, 40), "end count done"]);
      const left = async () => (await busyKeys(driver.deployment)).filter((key) => key.startsWith("tasks-"));
      await until("no task's job is left", async () => (await left()).length === 0);
    });

    test("a task that Redis has lost ends as failed", async () => {
      const client = await driver.client();
      assert.equal(await client.ask("start ignoreAbort"), "begun");
      await withRedis(driver.deployment.redis.url, (redis) => redis.flushall());
      assert.equal(await client.next(), "end ignoreAbort failed");
    });

    if (mode === "lf") return;
    test("a task whose gateway is killed has its end before its connection's close", async () => {
      const client = await driver.client();
      client.send(start({ tokens: 1e9, everyMs: 50 }));
      await client.next();
      await driver.deployment.gateway.kill();
      await Promise.all([
        driver.noted({ conn: client.id, event: "close" }),
        driver.noted({ conn: client.id, event: "aborted" }),
      ]);
      const notes = driver.notes({ conn: client.id }).filter(({ event }) => event !== "aborted");
      assert.deepEqual(
        notes.map(({ outcome, reason }) => outcome ?? reason),
        ["cancelled", "gateway-lost"],
      );
    });
  });
}
