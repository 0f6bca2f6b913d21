import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { needs } from "../harness/needs.ts";
import { RedisServer } from "../harness/redis.ts";
import { until } from "../harness/until.ts";
import { deploy, diallingGateway, startServer } from "./dial.ts";

describe("dialling", { concurrency: 2 }, () => {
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
