import assert from "node:assert/strict";
import { hostname } from "node:os";
import { describe, test } from "node:test";
import { Deployment } from "../harness/deployment.ts";
import { APP, frame, rawClient, upgradeRequest } from "./clients.ts";
import { memberOf, prepare } from "./rollout.ts";

describe("rolling out", { concurrency: 2 }, () => {
  test("every role refuses a protocol that the app lacks", async (t) => {
    const { spawn } = await prepare(t);
    for (const process of ["start", "gateway", "worker", "completer", "lf"].map((role) => spawn(role, "v1", "v3"))) {
      assert.equal(await process.exited, 1, process.role);
      assert.match(process.output, /^halfsync: The app has no protocol "v3". It has: v1, v2. \(HS_BAD_SETTING\)$/m);
    }
  });

  test("a drain lets a handshake finish, refuses newcomers, and gives way to SIGTERM", async (t) => {
    const deployment = await Deployment.start(APP, { workers: 1 });
    t.after(() => deployment.stop());
    const { gateway } = deployment;
    const request = upgradeRequest();
    const upgrading = await rawClient(t, gateway.port("socket"), request.slice(0, 20));
    await memberOf(deployment, gateway, () => true);
    assert.equal((await deployment.command("drain", hostname(), "--over", "1h")).status, 0);
    upgrading.socket.write(Buffer.concat([Buffer.from(request.slice(20)), frame(0x81, "served")]));
    await upgrading.sees("served");
    await assert.rejects(deployment.connect("stream"), { code: "ECONNREFUSED" });
    await memberOf(deployment, gateway, ({ state }) => state === "draining");
    assert.match((await deployment.commandJson("status")).findings[0].problem, /Every gateway is drained/);
    assert.equal(await gateway.stop(), 0);
    assert.match(await upgrading.closed, /shutdown$/);
  });

  test("a gateway will not open one port for two protocols, and drain says which gateways there are", async (t) => {
    const { deployment, spawn, add } = await prepare(t);
    const both = spawn("gateway");
    const gateways = await Promise.all([add("gateway", "v1"), add("gateway", "v2")]);
    assert.equal(await both.exited, 1);
    assert.match(both.output, /for both v1 and v2.*--protocol.*HS_CANNOT_LISTEN/);
    for (const gateway of gateways) await memberOf(deployment, gateway, () => true);
    for (const [name, message] of [
      ["nobody", /no gateway "nobody". There are: \w{13} \(.*HS_NOT_FOUND/],
      [hostname(), /several gateways. Name one by its id: \w{13} \(.*HS_BAD_SETTING/],
    ]) {
      const { status, output } = await deployment.command("drain", name, "--over", "1s");
      assert.equal(status, 1);
      assert.match(output, message);
    }
  });
});
