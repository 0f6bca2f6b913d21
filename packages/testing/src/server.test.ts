import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { defineApp, lines, raw } from "@halfsync/api";
import { startApp } from "./index.ts";

const appOf = (protocol, rest = {}) =>
  defineApp({ protocols: { p: { listen: [{ port: 1 }], codec: lines(), ...protocol } }, ...rest });

async function start(t, protocol, options = {}, rest = {}) {
  const server = await startApp(appOf(protocol, rest), options);
  t.after(() => server.stop());
  return { server, client: await server.connect("p") };
}

const echo = { onFrame: (conn, line) => conn.send(line) };
const boom = new Error("boom");
const fail = () => {
  throw boom;
};

test("a reply that never comes is traced to an unfinished frame, while there is one", async (t) => {
  const { client } = await start(t, echo, { waitMs: 10 });
  client.write("one\ntwo");
  await assert.rejects(client.take(2), /The server holds 3 bytes of an unfinished frame/);
  client.write("\n");
  await assert.rejects(client.take(3), /Unread: 'one\\r\\ntwo\\r\\n'\. Waited/);
});

test("a client sends messages and bytes, and reads either", async (t) => {
  const { client } = await start(t, echo);
  client.send("a", "b", "c");
  client.write("d");
  assert.equal(await client.next(), "a");
  assert.deepEqual(await client.read(3), Buffer.from("b\r\n"));
  assert.deepEqual(await client.replies(), ["c"]);
  client.end();
  assert.deepEqual(await client.closed(), { reason: "client" });
  assert.deepEqual(await client.replies(), ["d"]);
});

test("a client may have a codec of its own", async (t) => {
  const { server } = await start(t, echo);
  const client = await server.connect("p", { codec: raw() });
  client.send("a\n");
  assert.deepEqual(await client.next(), Buffer.from("a\r\n"));
});

test("more than the gateway buffers arrives whole and in order", async (t) => {
  const { client } = await start(t, echo);
  const sent = Array.from({ length: 3000 }, (_, index) => String(index).padEnd(1000));
  for (const line of sent) client.send(line);
  assert.deepEqual(await client.take(sent.length), sent);
});

test("a WebSocket is upgraded or refused, and closes with its code", async (t) => {
  const { server } = await start(t, {
    onUpgrade: (_, { headers, subprotocols }) => (headers.token ? { subprotocol: subprotocols[0] } : { status: 401 }),
    onFrame(conn, line) {
      conn.send(`${line}\n${conn.transport} ${conn.remoteAddress}`);
      conn.close({ code: 4000, reason: "done" });
    },
  });
  const unauthorized = await server.connect("p", { transport: "websocket" });
  assert.equal(unauthorized.status, 401);
  assert.deepEqual(await unauthorized.closed(), { reason: "refused" });
  const how = { transport: "websocket", headers: { Token: "t" }, subprotocols: ["v1"], remoteAddress: "192.0.2.1" };
  const client = await server.connect("p", how);
  assert.deepEqual([client.status, client.subprotocol], [101, "v1"]);
  client.send("a");
  assert.equal(await client.next(), "a\nwebsocket 192.0.2.1");
  assert.deepEqual(await client.closed(), { reason: "server", code: 4000, text: "done" });
});

test("a client speaks SSE or UDP if the first listener does", async (t) => {
  for (const [transport, status, lastId] of [
    ["sse", 200, "7"],
    ["udp", undefined, undefined],
  ]) {
    const { server } = await start(t, {
      listen: [{ port: 1, transport }],
      onUpgrade(conn, { headers }) {
        conn.state = headers["last-event-id"];
      },
      onFrame: (conn, line) => conn.send(`${line} ${conn.transport} ${conn.state}`),
    });
    const client = await server.connect("p", { headers: { "Last-Event-ID": "7" } });
    client.send("a\nb");
    assert.deepEqual([client.status, await client.next()], [status, `a\nb ${transport} ${lastId}`]);
  }
});

test("a client for which there is no room gets the refusal", async (t) => {
  const { server } = await start(t, { maxConnections: 1, refusal: "full" });
  const late = await server.connect("p");
  assert.equal(await late.next(), "full");
  assert.deepEqual(await late.closed(), { reason: "refused" });
});

test("startTls discards early plaintext, and then shows the client's TLS", async (t) => {
  const { server } = await start(t, {
    listen: [{ port: 1, tls: { cert: "c", key: "k", startTls: true } }],
    onFrame: (conn, line) => (line === "tls" ? conn.startTls() : conn.send(`${line} ${conn.tls?.serverName}`)),
  });
  const client = await server.connect("p", { tls: { serverName: "a.example" } });
  client.send("plain", "tls", "early");
  await server.settle();
  client.send("late");
  assert.deepEqual(await client.replies(), ["plain undefined", "late a.example"]);
});

test("keyed messages complete, and onCompletion can send", async (t) => {
  const onCompletion = ({ key, sender }, server) => server.to({ connection: sender }).send(`done ${key}`);
  const onFrame = (conn, key) => conn.to({ connection: [conn.id, "gone.1"] }).send("hi", { key });
  const { server, client } = await start(t, { onFrame }, {}, { onCompletion });
  client.send("k");
  assert.deepEqual(await client.replies(), ["hi", "done k"]);
  const { id } = client;
  assert.deepEqual(server.completions, [{ key: "k", written: [id], failed: ["gone.1"], protocol: "p", sender: id }]);
});

test("timers fire at their time, and wait for callbacks that await something real", async (t) => {
  const protocol = {
    onOpen: (conn) => conn.setTimer("tick", 60_000),
    async onTimer(conn, name, frame) {
      await sleep(5);
      conn.send(String(frame.receivedAt));
      conn.setTimer(name, 60_000);
    },
  };
  const { server, client } = await start(t, protocol, { now: 0 });
  await server.advance(59_999);
  assert.deepEqual(await client.replies(), []);
  await server.advance(120_001);
  assert.deepEqual(await client.replies(), ["60000", "120000", "180000"]);
  assert.equal(server.now(), 180_000);
});

test("a silent client is closed as idle", async (t) => {
  const { server, client } = await start(t, echo);
  await server.advance(599_000);
  client.send("still here");
  assert.equal(await client.next(), "still here");
  await server.advance(605_000);
  assert.deepEqual(await client.closed(), { reason: "idle" });
});

test("frames are retried in order through a ten-minute outage, and parked in a longer one", async (t) => {
  let isDown = true;
  const onFrame = (conn, line) => (isDown ? fail() : conn.send(line));
  const { server, client } = await start(t, { onFrame }, { allowErrors: true });
  client.send("a", "b");
  await server.advance(600_000);
  isDown = false;
  await server.advance(5000);
  assert.deepEqual(await client.replies(), ["a", "b"]);
  assert.deepEqual(server.failures[1], { protocol: "p", id: `${client.id}.1`, attempt: 2, error: boom });
  isDown = true;
  client.send("c");
  await server.advance(16 * 60_000);
  assert.deepEqual(await client.closed(), { reason: "error" });
  assert.deepEqual(
    server.parked.map(({ payload, error }) => [String(payload), error.message]),
    [["c\r\n", "boom"]],
  );
});

test("a callback that hangs times out on the test's clock", async (t) => {
  const onFrame = (conn, _, { attempt }) => (attempt === 1 ? new Promise(() => {}) : conn.send("second"));
  const { server, client } = await start(t, { onFrame }, { allowErrors: true, waitMs: 10 });
  client.send("a");
  await assert.rejects(client.next(), /The callback for \S+ is still awaiting/);
  await server.advance(30_000);
  assert.equal(server.failures[0].error.code, "HS_TIMEOUT");
  await assert.rejects(client.next(), /waits for its retry/);
  await server.advance(100);
  assert.equal(await client.next(), "second");
});

test("twice: each callback runs again with the same id and state, and its effects happen once", async (t) => {
  const calls = [];
  const protocol = {
    state: () => ({ count: 0 }),
    async onFrame(conn, line, { id }) {
      calls.push([id, conn.state.count++]);
      conn.send(line, { key: line });
    },
  };
  const onCompletion = ({ key }) => calls.push(key);
  const { server, client } = await start(t, protocol, { twice: true }, { onCompletion });
  for (const [count, line] of ["a", "b"].entries()) {
    client.send(line);
    assert.deepEqual(await client.replies(), [line]);
    const call = [`${client.id}.${count + 1}`, count];
    assert.deepEqual(calls.splice(0), [call, call, line, line]);
  }
  assert.equal(server.completions.length, 2);
});

test("whatever fails in a callback fails the test's next wait", async (t) => {
  const cases = [
    [{ onFrame: fail }, /A callback of p \(frame \S+\) failed: boom/],
    [{ onFrame: async () => fail() }, /boom/],
    [{ onFrames: fail }, /boom/],
    [{ onFrame: (conn) => conn.send(7) }, /failed: .*string/],
    [{ onFrame: (conn) => Object.assign(conn, { state: fail }) }, /conn\.state/],
    [{ onFrame() {}, codec: lines().map({ decode: fail, encode: String }) }, /cannot be decoded: boom/],
  ];
  for (const [protocol, message] of cases) {
    const { client } = await start(t, protocol);
    client.send("a");
    await assert.rejects(client.next(), { code: "HS_CALLBACK_FAILED", message });
  }
});

test("a failure in onStart, onOpen, onClose or onStop rejects the call that caused it", async () => {
  await assert.rejects(startApp(appOf({}, { onStart: fail })), /onStart failed: boom/);
  const opening = await startApp(appOf({ onOpen: fail }));
  await assert.rejects(opening.connect("p"), { cause: boom });
  await opening.stop();
  for (const app of [appOf({ onClose: fail }), appOf({}, { onStop: fail })]) {
    const server = await startApp(app);
    await server.connect("p");
    await assert.rejects(server.stop(), { cause: boom });
  }
});

test("a reply that never comes is explained", async (t) => {
  const protocol = { maxFrameBytes: 8, onOpen: (conn) => conn.write(Buffer.from("half")) };
  const { server, client } = await start(t, protocol, { waitMs: 10 });
  await assert.rejects(client.next(), /did not get a message\. Unread: 'half'\. .*Every callback has returned/);
  client.send("far too long a line");
  await assert.rejects(client.take(2), /closed \(error: a frame is longer than maxFrameBytes \(8\)\)/);
  await assert.rejects(server.connect("q"), /no protocol "q"\. It has: p/);
});

test("stopping runs onClose, then onStop, and leaves no handle open", async () => {
  const timers = () => process.getActiveResourcesInfo().filter((kind) => kind === "Timeout");
  const before = timers();
  const calls = [];
  const protocol = { onFrame: () => new Promise(() => {}), onClose: (_, reason) => calls.push(reason) };
  const server = await startApp(appOf(protocol, { onStop: () => calls.push("stop") }), { waitMs: 10 });
  await server.connect("p");
  (await server.connect("p")).send("hang");
  await server.stop();
  assert.deepEqual(calls, ["shutdown", "stop"]);
  assert.deepEqual(timers(), before);
});

test("a reply that the client's codec cannot decode is shown, with what to do", async (t) => {
  const { client } = await start(t, {
    codec: lines().map({ decode: fail, encode: String }),
    onOpen: (conn) => conn.send("a"),
  });
  await assert.rejects(client.next(), {
    code: "HS_BAD_FRAME",
    message: /reply 610d0a\. Give connect a codec/,
    cause: boom,
  });
});

test("no tick is missed, in whichever turn of the loop an awaiting callback ends", async (t) => {
  for (let turns = 1; turns <= 24; turns++) {
    const protocol = {
      onOpen: (conn) => conn.setTimer("tick", 1000),
      async onTimer(conn, name, frame) {
        for (let turn = 0; turn < turns; turn++) await new Promise(setImmediate);
        conn.send(String(frame.receivedAt));
        conn.setTimer(name, 1000);
      },
    };
    const { server, client } = await start(t, protocol, { now: 0 });
    await server.advance(3000);
    assert.deepEqual(await client.replies(), ["1000", "2000", "3000"], `after ${turns} turns`);
  }
});
