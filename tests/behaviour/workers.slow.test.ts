import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { until } from "../harness/until.ts";
import { BehaviourDriver } from "./suite.ts";

for (const [mode, role] of [
  ["hsha", "worker"],
  ["lf", "lf"],
]) {
  describe(`in ${mode} mode`, () => {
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
