import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { BehaviourDriver, range } from "./suite.ts";

for (const [mode, role] of [
  ["hsha", "worker"],
  ["lf", "lf"],
]) {
  describe(`in ${mode} mode`, () => {
    test("frames wait for the first worker, and timers and state outlive every worker", async (t) => {
      const driver = await new BehaviourDriver().startFor(t, { mode, workers: 0 });
      const { deployment } = driver;
      const client = await deployment.connect("main");
      client.send(range(20).map(() => "count"));
      await driver.reaches("halfsync_frames_received_total", 20);
      assert.equal((await fetch(`${deployment.gateway.httpUrl}/readyz`)).status, 200);

      const first = await deployment.add(role);
      assert.deepEqual(
        (await client.take(21)).slice(1),
        range(20).map((n) => String(n + 1)),
      );
      await driver.reaches("halfsync_frames_handled_total", 20);
      await client.ask("timer later 1500 + count");
      assert.equal(await first.stop(), 0);
      await deployment.add(role);
      assert.equal(await client.next(), "timer later 21");

      const hooks = (process) => process.logs.map((entry) => entry.event).filter((event) => /start|stop/.test(event));
      assert.deepEqual([hooks(first), hooks(deployment.gateway)], [["start", "stop"], []]);
    });

    test("callbacks that block spread over all workers, and overlap", async (t) => {
      const driver = await new BehaviourDriver().startFor(t, { mode, workers: 4, completers: 0 });
      const clients = await driver.clients(16);
      for (const client of clients) client.send(range(20).map(() => "block 10"));
      const replies = (await Promise.all(clients.map((client) => client.take(20)))).flat();
      assert.equal(new Set(replies).size, 4);
      const spans = driver.notes({ event: "blocked" });
      assert.ok(spans.some((a) => spans.filter((b) => b.from <= a.from && a.from < b.at).length >= 3));
    });
  });
}
