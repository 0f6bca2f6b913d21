import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { gate } from "../behaviour/suite.ts";
import { keyOf } from "../harness/keys.ts";
import { withRedis } from "../harness/redis.ts";
import { until } from "../harness/until.ts";
import { ActorDriver, newName } from "./driver.ts";

const startFor = (t, options) => new ActorDriver().startFor(t, options);
for (const mode of ["hsha", "lf"]) {
  describe(`actors under faults, in ${mode} mode`, { concurrency: true }, () => {
    test("a killed gateway's attached connection waits no longer for a full mailbox, and has its close", async (t) => {
      const driver = await startFor(t, { mode, workers: 1 });
      await withRedis(driver.deployment.redis.url, (client) => client.config("SET", "maxmemory", 2 ** 26));
      const filler = await driver.member(newName());
      await until("a frame to wait for room", () => {
        filler.send("fill full");
        return driver.deployment.logs.some(({ msg }) => msg === "an event waits for room");
      });
      driver.deployment.gateway.signal("SIGKILL");
      await driver.noted({ event: "close", conn: filler.id, reason: "gateway-lost" });
    });

    test("a killed worker's turn is run again, and takes effect once", async (t) => {
      const { path, open } = gate(t);
      const [driver, name] = [await startFor(t, { mode }), newName()];
      const member = await driver.member(name);
      member.send(`add 1; say once; post ${name} add_10; await ${path}`);
      const { pid } = await driver.noted({ event: "awaiting", actor: name });
      await driver.deployment.workers.find((worker) => worker.pid === pid).kill();
      open();
      assert.equal(await member.next(), "once");
      await driver.askUntil(member, "count", "count 11");
    });

    test("a hand-over from a killed gateway waits for its run and its close", async (t) => {
      const { path, open } = gate(t);
      const [driver, name] = [await startFor(t, { mode, gateways: 2, workers: 1 }), newName()];
      const old = await driver.member(name, { exclusive: true });
      const next = await driver.client({ gateway: 1 });
      old.send(`needs ${path}; log old`);
      await until("the retry", async () => (await driver.outside.to({ actor: name }).inspect()).retrying.length > 0);
      await driver.deployment.gateway.kill();
      next.send(`login ${name}`);
      await until("the reaper", () =>
        withRedis(driver.deployment.redis.url, (client) => client.scard(keyOf(driver.deployment, "gateways:lost"))),
      );
      assert.deepEqual((await driver.outside.to({ actor: name }).inspect()).waiting, [next.id]);
      open();
      assert.equal(await next.next(), "attached 0 old,close:gateway-lost");
    });
  });
}
