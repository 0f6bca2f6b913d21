import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { untilStatus } from "../harness/status.ts";
import { until } from "../harness/until.ts";
import { closeReason, rawClient } from "./clients.ts";
import { memberOf, prefixed, prepare } from "./rollout.ts";

describe("rolling out", { concurrency: 2 }, () => {
  for (const role of ["worker", "lf"]) {
    test(`a new framing takes over a port with no connection cut short, under ${role}`, async (t) => {
      const { deployment, port, add } = await prepare(t);
      const [old] = await Promise.all([add("gateway", "v1"), add(role)]);
      const clients = [];
      for (let count = 0; count < 3; count++) clients.push(await deployment.connect("v1", old));
      for (const client of clients) assert.equal(await client.ask("before"), "v1 before");
      const ports = clients.map(({ socket }) => socket.localPort);
      const { gatewayId } = await memberOf(deployment, old, () => true);
      await add("gateway", "v2");

      const drained = await deployment.command("drain", gatewayId, "--over", "1h");
      assert.equal(drained.output, `Draining gateway ${gatewayId}: 3 connections over 60 min.`);
      assert.equal((await fetch(`${old.httpUrl}/readyz`)).status, 503);
      assert.equal(await old.metric("halfsync_draining"), 1);
      for (let count = 0; count < 20; count++) await (await rawClient(t, port, prefixed("new"))).sees("v2 new");
      await memberOf(deployment, old, ({ state }) => state === "draining");
      const { output } = await deployment.command("status");
      assert.match(output, new RegExp(`draining, \\d+ min left +${gatewayId} +3 .*All is well`, "s"));
      for (const client of clients) assert.equal(await client.ask("during"), "v1 during");

      const askedAt = performance.now();
      const closedAfter = clients.map((client) => client.closed.then(() => performance.now() - askedAt));
      await deployment.command("drain", gatewayId, "--over", "1500ms");
      for (const [index, ms] of (await Promise.all(closedAfter)).entries()) assert.ok(ms > 490 * (index + 1));
      for (const each of ports) assert.equal(await closeReason(deployment, each), "shutdown");
      assert.equal(await old.stop(), 0);
      await (await rawClient(t, port, prefixed("after"))).sees("v2 after");
    });
  }

  for (const role of ["worker", "lf"]) {
    test(`--protocol has a ${role} take only that protocol's frames, and send to any`, async (t) => {
      const { deployment, port, add } = await prepare(t, { HALFSYNC_API_TOKEN: "token" });
      const [old, first] = await Promise.all([add("gateway", "v1"), add(role, "v1")]);
      const listener = await deployment.connect("v1", old);
      assert.equal(await listener.ask("here"), "v1 here");
      const { gatewayId } = await memberOf(deployment, old, () => true);
      const [, current] = await Promise.all([
        deployment.command("drain", gatewayId, "--over", "1h"),
        add("gateway", "v2"),
      ]);

      const sender = await rawClient(t, port, prefixed("tell"));
      await untilStatus(deployment, "v2 to lack a worker", ({ findings }) =>
        findings.some(({ problem }) => /^No worker for protocol v2/.test(problem)),
      );
      await first.stop();
      assert.equal(sender.text, "");
      await Promise.all([add(role, "v2"), role === "worker" && add("completer", "v2")]);
      await sender.sees("v2 tell");
      assert.equal(await listener.next(), "told");
      await until("the completion", () =>
        deployment.logs.some(({ key, protocol }) => key === "told" && protocol === "v1"),
      );

      await fetch(`${current.httpUrl}/v1/send`, {
        method: "POST",
        headers: { authorization: "Bearer token", "content-type": "application/json" },
        body: JSON.stringify({ to: { protocol: "v1", group: "all" }, message: "from outside" }),
      });
      assert.equal(await listener.next(), "from outside");
    });
  }
});
