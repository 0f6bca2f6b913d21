import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { defineApp, defineProtocol } from "@halfsync/app";
import { MemoryBroker } from "@halfsync/broker/memory";
import { text } from "@halfsync/codecs";
import { systemClock } from "@halfsync/host/clock";
import { readSettings } from "@halfsync/host/settings";
import { WebSocket } from "ws";
import { until } from "../../../../../tests/harness/until.ts";
import { Gateway } from "../../gateway.ts";
import { GatewayStats } from "../../stats.ts";
import { openTransports } from "../index.ts";

/** A gateway with no workers, whose pings are on mocked time. Returns the function that connects a client. */
async function serve(t, options, listener = {}) {
  t.mock.timers.enable({ apis: ["setInterval"] });
  const chat = defineProtocol({
    listen: [{ port: 0, transport: "websocket", ...listener }],
    codec: text(),
    ...options,
  });
  const app = defineApp({ protocols: { chat } });
  let port;
  const log = { info: (fields) => (port = fields.port) };
  const shared = { app, log, broker: new MemoryBroker(), stats: new GatewayStats(), clock: systemClock };
  const gateway = new Gateway({ ...shared, maxConnections: 9, maxBufferedBytes: 2 ** 27 });
  const context = { ...shared, host: { log, settings: readSettings({}) }, gateway: () => gateway };
  const transports = await openTransports(context, app);
  t.after(() => Promise.all([transports.close(), gateway.halt()]));

  return async (autoPong) => {
    const client = new WebSocket(`ws://127.0.0.1:${port}`, { autoPong });
    await once(client, "open");
    const connection = [...gateway.connections.values()].at(-1);
    t.after(() => connection.link.destroy());
    return { client, connection };
  };
}

/** Lets an interval pass, and waits until the gateway has read each client's answer to its ping. */
async function pingRound(t, ms, ...answering) {
  const before = answering.map(({ connection }) => connection.link.socket.bytesRead);
  t.mock.timers.tick(ms);
  await until("the pongs", () =>
    answering.every(({ connection }, at) => connection.link.socket.bytesRead > before[at]),
  );
}

test("a peer that stops answering pings is closed, unless it never answered, or the gateway has paused its socket", async (t) => {
  const connect = await serve(t, { idleTimeoutMs: 600_000 });
  const [alive, neverAnswers, vanished, paused] = [
    await connect(true),
    await connect(false),
    await connect(false),
    await connect(false),
  ];
  for (const { client } of [vanished, paused]) client.once("ping", () => client.pong());
  await pingRound(t, 30_000, alive, vanished, paused);
  paused.client.send("x".repeat(2 ** 19));
  await until("the pause", () => paused.connection.isPaused);

  const { activeAt } = alive.connection;
  for (let round = 0; round < 3; round++) {
    await pingRound(t, 30_000, alive);
    const reasons = [alive, neverAnswers, vanished, paused].map(({ connection }) => connection.reason);
    assert.deepEqual(reasons, [undefined, undefined, round === 0 ? undefined : "idle", undefined]);
  }
  assert.equal(alive.connection.activeAt, activeAt, "a pong is no activity");
});

for (const [pingIntervalMs, pings] of [
  [250, 240],
  [20_000, 3],
  [0, 0],
  [Infinity, 0],
]) {
  test(`with a pingIntervalMs of ${pingIntervalMs}, a minute has ${pings} pings`, async (t) => {
    const { connection } = await (await serve(t, {}, { pingIntervalMs }))(false);
    const ping = t.mock.method(connection.link, "ping");
    t.mock.timers.tick(60_000);
    assert.equal(ping.mock.callCount(), pings);
  });
}

for (const [app, options, isActivity] of [
  ["says nothing of idleness", {}, true],
  ["has an onIdle", { onIdle() {} }, false],
]) {
  test(`when the app ${app}, a pong ${isActivity ? "keeps" : "does not keep"} a silent client from being idle`, async (t) => {
    const { connection } = await (await serve(t, options))(true);
    const { activeAt, link } = connection;
    const { bytesRead } = link.socket;
    await until("the clock to move", () => systemClock.now() > activeAt);
    t.mock.timers.tick(30_000);
    await until("the pong", () => link.socket.bytesRead > bytesRead);
    assert.equal(connection.activeAt > activeAt, isActivity);
  });
}
