import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { freePort } from "../harness/child.ts";
import { needs } from "../harness/needs.ts";
import { RedisServer } from "../harness/redis.ts";
import { untilStatus } from "../harness/status.ts";
import { until } from "../harness/until.ts";
import { deploy, diallingGateway, startServer } from "./dial.ts";

describe("dialling", { concurrency: 3 }, () => {
  test("a server that is down is a finding and a metric, until it is back; a drain hands the dial over", async (t) => {
    const port = await freePort();
    const deployment = await deploy(t, { port }, { completers: 1 });
    const { problem } = await untilStatus(
      deployment,
      "the finding",
      ({ findings: [first] }) => first?.code === "dial-down" && first,
    );
    assert.match(problem, new RegExp(`127.0.0.1:${port}, which protocol feed dials: connect ECONNREFUSED`));
    assert.equal(await deployment.metric("halfsync_dials_down"), 1);

    const server = await startServer(t, { port });
    const first = await server.peer(0);
    assert.equal(await deployment.metric("halfsync_dials_down"), 0);
    const { gatewayId } = (await deployment.commandJson("status")).members[0];
    await deployment.add("gateway");
    await deployment.command("drain", gatewayId, "--over", "1h");
    assert.equal(await first.ask("still"), "got still");
    await deployment.command("drain", gatewayId, "--over", "0s");
    await server.peer(1);
    assert.equal(server.most, 1);
    assert.equal(await deployment.running("gateway")[1].metric("halfsync_connections"), 1);
    await untilStatus(deployment, "no finding", ({ findings }) => findings.length === 0);
  });

  test("one of three gateways dials, and another takes over when it drains, or is killed", async (t) => {
    const server = await startServer(t);
    const deployment = await deploy(t, { port: server.port }, { gateways: 3 });
    await server.peer(0);
    assert.equal(await (await diallingGateway(deployment)).stop(), 0);
    await server.peer(1);
    await (await diallingGateway(deployment)).kill();
    await server.peer(2);
    assert.equal(server.most, 1);
    const reasons = () => deployment.logs.filter(({ closed }) => closed).map(({ reason }) => reason);
    await until("both closes", () => reasons().length === 2);
    assert.deepEqual(reasons(), ["shutdown", "gateway-lost"]);
  });

  test("the connection outlives a restart of Redis, but not its lease", needs("redis-server"), async (t) => {
    const [server, redis] = [await startServer(t), await RedisServer.start()];
    t.after(() => redis.stop());
    await deploy(t, { port: server.port }, { gateways: 2, redis });
    const peer = await server.peer(0);
    await redis.restart();
    assert.equal(await peer.ask("more"), "got more");

    redis.child.signal("SIGSTOP");
    await peer.closed;
    redis.child.signal("SIGCONT");
    await server.peer(1);
    await redis.restart({ empty: true });
    await server.peer(2);
    assert.equal(server.most, 1);
  });
});
