import assert from "node:assert/strict";
import { hostname } from "node:os";
import { describe, test } from "node:test";
import { freePort } from "../harness/child.ts";
import { Deployment } from "../harness/deployment.ts";
import { startRedis } from "../harness/redis.ts";
import { Halfsync } from "../harness/role.ts";
import { untilStatus } from "../harness/status.ts";
import { until } from "../harness/until.ts";
import { APP, closeReason, frame, rawClient, upgradeRequest } from "./clients.ts";

const ROLLOUT_APP = new URL("rollout-app.ts", import.meta.url);
const prefixed = (text) => String.fromCharCode(text.length) + text;

/** A deployment with no process yet, and the function that starts one for some protocols. */
async function prepare(t, env = {}) {
  const redis = await startRedis();
  const port = await freePort();
  const deployment = new Deployment(ROLLOUT_APP, redis, { PORT: String(port), ...env });
  t.after(() => deployment.stop().then(() => redis.stop()));
  function spawn(role, ...protocols) {
    const args = [role, deployment.app, ...protocols.flatMap((name) => ["--protocol", name])];
    const process = Object.assign(new Halfsync(args, deployment.env), { role });
    deployment.processes.push(process);
    return process;
  }
  return { deployment, port, spawn, add: (...args) => spawn(...args).ready() };
}

const memberOf = (deployment, { pid }, isWanted) =>
  untilStatus(deployment, `the summary of ${pid}`, ({ members }) =>
    members.find((member) => member.pid === pid && isWanted(member)),
  );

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
