import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { Deployment } from "../harness/deployment.ts";
import { needs } from "../harness/needs.ts";
import { RedisServer } from "../harness/redis.ts";
import { until } from "../harness/until.ts";
import { makeCertificates } from "./certificates.ts";
import { APP, frame, rawClient, request, statusesOf, tlsClient, upgradeRequest, webSocket } from "./clients.ts";

describe("the limits that all transports share", { ...needs("openssl", "redis-server"), concurrency: 2 }, () => {
  const certs = makeCertificates({ after });
  const ca = certs.read("ca.crt");
  async function deploy(t, options, env = {}) {
    const deployment = await Deployment.start(APP, { ...options, env: { CERTS: certs.folder, ...env } });
    t.after(() => deployment.stop());
    const { gateway } = deployment;
    const metric = (name, labels?) => gateway.metric(`halfsync_${name}`, labels);
    return { deployment, gateway, metric, port: (protocol, index?) => gateway.port(protocol, index) };
  }

  test("a handshake that never ends is closed on a timer, and counted", async (t) => {
    const { port, metric } = await deploy(t, { mode: "memory" });
    const finished = await webSocket(t, port("socket"));
    const clients = await Promise.all([
      rawClient(t, port("stream", 1), "PROXY TCP4 192."),
      rawClient(t, port("stream", 2), [22, 3, 1]),
      rawClient(t, port("mail"), "STARTTLS\r\n"),
      rawClient(t, port("socket"), "GET / HT"),
      rawClient(t, port("web"), "GET / HT"),
    ]);
    const said = await Promise.all(clients.map((client) => client.closed));
    assert.deepEqual(statusesOf(said.join("")), [408]);
    assert.equal(await metric("handshakes_failed_total"), 5);
    assert.equal(await finished.ask("still here"), "still here");
  });

  test("handshakes count toward the limit on connections, and are dropped at the drain", async (t) => {
    const { gateway, port, metric } = await deploy(t, { mode: "memory" }, { HALFSYNC_MAX_CONNECTIONS: "2" });
    const silent = [await rawClient(t, port("stream", 2)), await rawClient(t, port("stream", 2))];
    assert.deepEqual(await (await tlsClient({ port: port("stream", 2), ca })).rest(), ["full"]);
    assert.equal(await (await rawClient(t, port("stream"))).closed, "full\r\n");

    // Past the limit, only 64 more may begin a handshake in order to get the refusal.
    for (let count = 0; count < 70; count++) silent.push(await rawClient(t, port("stream", 2)));
    await until("six to be cut off", async () => (await metric("connections_refused_total")) === 2 + 6);
    assert.equal(await gateway.stop(), 0);
    assert.ok(gateway.logs.some(({ msg }) => msg === "stopped"));
  });

  test("with no worker: a 504, which the late answer never follows; with no Redis: a 503", async (t) => {
    const redis = await RedisServer.start();
    t.after(() => redis.stop());
    const { deployment, gateway, port } = await deploy(t, { workers: 0, redis });
    const late = await rawClient(t, port("shortTimeout"), request("/", "first"), request("/", "second"));
    const upgrade = await rawClient(t, port("shortTimeout", 1), upgradeRequest());
    assert.deepEqual([statusesOf(await late.closed), statusesOf(await upgrade.closed)], [[504], [504]]);
    const socket = await webSocket(t, port("socket"));
    assert.equal(socket.socket.readyState, WebSocket.OPEN);

    await redis.child.stop();
    await until("the gateway to notice", async () => !(await fetch(`${gateway.httpUrl}/readyz`)).ok);
    const kept = await rawClient(t, port("web"), request("/"));
    await kept.sees("retry-after");
    assert.deepEqual(statusesOf(await (await rawClient(t, port("guarded"), upgradeRequest())).closed), [503]);

    await redis.start();
    await deployment.add("worker");
    assert.equal(await socket.ask("at last"), "at last");
    await until("the gateway to be ready", async () => (await fetch(`${gateway.httpUrl}/readyz`)).ok);
    kept.socket.end(request("/"));
    assert.deepEqual(statusesOf(await kept.closed), [503, 200]);
  });

  const body = "x".repeat(1_500_000);
  const senders = {
    TLS: async (t, port) => {
      const client = await tlsClient({ port: port("stream", 2), ca });
      t.after(() => client.destroy());
      client.send(body);
      return () => client.lines[0] === body;
    },
    WebSocket: async (t, port) => {
      const halves = [frame(0x01, body.slice(0, 1000)), frame(0x80, body.slice(1000))];
      const client = await rawClient(t, port("socket"), upgradeRequest(), ...halves);
      return () => client.text.length > body.length;
    },
    HTTP: async (t, port) => {
      const client = await rawClient(t, port("web"), request("/", body));
      return () => client.text.length > body.length;
    },
  };

  test("messages that are still arriving count toward the input limit, and all get through in the end", async (t) => {
    const { deployment, port, metric } = await deploy(t, { workers: 0 }, { HALFSYNC_MAX_BUFFERED_BYTES: "1048576" });
    const sending = Object.values(senders).flatMap((send) => Array.from({ length: 5 }, () => send(t, port)));
    const answers = await Promise.all(sending);
    await until("all to be paused", async () => (await metric("paused_connections")) === answers.length);
    assert.ok((await metric("buffered_bytes", '"in"')) > 2 ** 20);
    await deployment.add("worker");
    await until("every answer", () => answers.every((isAnswered) => isAnswered()));
    await until("the buffered input to drain", async () => (await metric("buffered_bytes", '"in"')) === 0);
  });

  test("half a message is counted, and a flood of pipelined requests is left unread", async (t) => {
    const { port, metric } = await deploy(t, { workers: 0 });
    const held = () => metric("buffered_bytes", '"in"');
    await rawClient(
      t,
      port("socket"),
      upgradeRequest(),
      frame(0x01, "x".repeat(1e5)),
      frame(0x80, "x".repeat(1e5), 1e6),
    );
    await until("the fragments to count", async () => (await held()) > 2e5);
    await rawClient(t, port("web"), request("/", body).slice(0, 2e5));
    await until("the body to count", async () => (await held()) > 4e5);

    await rawClient(t, port("web"), request("/").repeat(200_000));
    await until("its first request", () => metric("frames_received_total"));
    for (let sample = 0; sample < 10; sample++) assert.ok((await held()) < 5e5);
  });
});
