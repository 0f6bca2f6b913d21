import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { until } from "../harness/until.ts";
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

    test("a frame that kills every worker is parked, and the rest of its batch is handled", async (t) => {
      const driver = await new BehaviourDriver().startFor(t, { mode, workers: 2, completers: 0 });
      const { deployment } = driver;
      const [failing, ...others] = await driver.clients(5);
      // While the gateway is frozen the frames gather, and so share a batch.
      deployment.gateway.signal("SIGSTOP");
      others[0].send("count", "count");
      failing.send("count", "die", "count");
      for (const client of others.slice(1)) client.send("count", "count");
      deployment.gateway.signal("SIGCONT");

      const supervise = () => {
        if (deployment.workers.length < 2) deployment.spawn(role);
        return failing.lines.length === 3;
      };
      await until("the frame is given up", supervise, 90_000);
      assert.deepEqual(failing.lines, ["1", "refused HS_CRASH", "2"]);
      for (const client of others) assert.deepEqual(await client.take(2), ["1", "2"]);
    });
  });
}
