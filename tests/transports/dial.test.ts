import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import { describe, test } from "node:test";
import { createServer as createTlsServer } from "node:tls";
import { freePort } from "../harness/child.ts";
import { LineClient } from "../harness/client.ts";
import { Deployment } from "../harness/deployment.ts";
import { needs } from "../harness/needs.ts";
import { RedisServer } from "../harness/redis.ts";
import { until } from "../harness/until.ts";
import { makeCertificates } from "./certificates.ts";

const APP = new URL("dial-app.ts", import.meta.url);

/** A server that speaks first, and notes the most connections that it ever had at once. */
async function startServer(t, { port = 0, tls } = {}) {
  const peers = [];
  const seen = { most: 0 };
  const onSocket = (socket) => {
    peers.push(new LineClient(socket));
    seen.most = Math.max(seen.most, peers.filter((peer) => !peer.isClosed).length);
    socket.write("banner\n");
  };
  const server = tls ? createTlsServer(tls, onSocket) : createServer(onSocket);
  await once(server.listen(port, "127.0.0.1"), "listening");
  t.after(() => server.close());
  return Object.assign(seen, {
    port: server.address().port,
    /** Waits for the connection of this index to be served. */
    async peer(index, name = "plain") {
      const peer = await until(`connection ${index}`, () => peers[index]);
      assert.deepEqual(await peer.take(2), [`hello ${server.address().port} ${name}`, "got banner"]);
      return peer;
    },
  });
}

async function deploy(t, dial, options) {
  const env = { DIAL: JSON.stringify({ host: "127.0.0.1", ...dial }) };
  const deployment = await Deployment.start(APP, { workers: 1, env, ...options });
  t.after(() => deployment.stop());
  return deployment;
}

const diallingGateway = (deployment) =>
  until("a gateway to dial", () =>
    deployment.running("gateway").find(({ logs }) => logs.some(({ msg }) => msg === "dialled")),
  );

describe("dialling", { concurrency: 2 }, () => {
  test("a server that is down is a finding and a metric, until it is back; a drain hands the dial over", async (t) => {
    const port = await freePort();
    const deployment = await deploy(t, { port });
    const status = () => deployment.commandJson("status");
    const { code, problem } = await until("a finding", async () => (await status()).findings[0]);
    assert.equal(code, "dial-down");
    assert.match(problem, new RegExp(`127.0.0.1:${port}, which protocol feed dials: connect ECONNREFUSED`));
    assert.equal(await deployment.metric("halfsync_dials_down"), 1);

    const server = await startServer(t, { port });
    const first = await server.peer(0);
    assert.equal(await deployment.metric("halfsync_dials_down"), 0);
    const { gatewayId } = (await status()).members[0];
    await deployment.add("gateway");
    await deployment.command("drain", gatewayId, "--over", "1h");
    assert.equal(await first.ask("still"), "got still");
    await deployment.command("drain", gatewayId, "--over", "0s");
    await server.peer(1);
    assert.equal(server.most, 1);
    assert.equal(await deployment.running("gateway")[1].metric("halfsync_connections"), 1);
    await until("no finding", async () => (await status()).findings.length === 0);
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

  test("a gateway backs off while the server is away, and dials again when the server hangs up", async (t) => {
    const port = await freePort();
    const deployment = await deploy(t, { port }, { mode: "memory" });
    const retries = () => deployment.logs.filter(({ msg }) => msg === "will dial again");
    await until("three attempts", () => retries().length >= 3);
    for (const [index, { why, delayMs }] of retries().slice(0, 3).entries()) {
      assert.match(why, /ECONNREFUSED/);
      assert.ok(delayMs >= 100 * 2 ** index && delayMs <= 200 * 2 ** index, `${delayMs} ms at attempt ${index}`);
    }
    const server = await startServer(t, { port });
    (await server.peer(0)).destroy();
    await server.peer(1);
  });

  test("with TLS a gateway shows its certificate, and checks the server's", needs("openssl"), async (t) => {
    const { path, read } = makeCertificates(t);
    const own = { cert: read("live/server.crt"), key: read("live/server.key"), ca: read("ca.crt"), requestCert: true };
    const { port, peer } = await startServer(t, { tls: own });
    const tls = { ca: path("ca.crt"), cert: path("device.crt"), key: path("device.key"), serverName: "localhost" };
    const start = (tls) => deploy(t, { port, tls }, { mode: "memory" });
    const dialError = async (tls) => (await (await start(tls)).gateway.logged(/will dial again/)).why;

    await start(tls);
    await peer(0, "first");
    assert.match(await dialError(true), /self-signed|unable to verify/);
    assert.match(await dialError({ ...tls, serverName: "other.example" }), /does not match/);
    await assert.rejects(start({ ca: path("ca.key") }), /Cannot dial .* tls\.ca, \S+, does not hold a certificate/);
  });
});
