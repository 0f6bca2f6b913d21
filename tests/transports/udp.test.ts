import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { freePort } from "../harness/child.ts";
import { Deployment } from "../harness/deployment.ts";
import { until } from "../harness/until.ts";
import { closeReason, rawClient, udpClient } from "./clients.ts";

let deployment;
const port = (protocol, index = 0) => deployment.gateway.port(protocol, index);
const logged = (matches) => until("a log line", () => deployment.logs.find(matches));

before(async () => {
  const env = { PORT: String(await freePort()) };
  deployment = await Deployment.start(new URL("udp-app.ts", import.meta.url), { mode: "lf", workers: 1, env });
});
after(() => deployment.stop());

test("a datagram is a frame, with or without a terminator, and each message is a datagram", async (t) => {
  const [client, other] = [await udpClient(t, port("json")), await udpClient(t, port("json"))];
  client.send("1", "", "2\r\n", "\n", '[\n"a",\n"é"]');
  assert.deepEqual(await client.take(4), ["[1,1]", "[2,2]", '[3,"a"]', '[4,"é"]']);
  assert.equal(await other.ask("5"), "[1,5]");
});

test("a datagram that is damaged or too long costs only itself, and is counted and logged", async (t) => {
  const client = await udpClient(t, port("json"));
  client.send("1", "{ damaged", `"${"x".repeat(101)}"`, "2");
  assert.deepEqual(await client.take(2), ["[1,1]", "[2,2]"]);
  for (const cause of ["cannot decode", "maxFrameBytes (100)"]) {
    await logged(({ peer, why }) => peer === `127.0.0.1:${client.port}` && why.includes(cause));
  }
  assert.equal(await deployment.metric("halfsync_frames_dropped_total"), 1);
  await until("its count", async () => (await deployment.metric("halfsync_frames_discarded_total")) === 1);
});

test("a message that no datagram can hold fails alone", async (t) => {
  const client = await udpClient(t, port("json"));
  assert.equal(await client.ask('"huge"'), '[1,"huge"]');
  assert.equal((await logged(({ key }) => key === "huge")).failed, 1);
  await logged(({ why }) => why === "70002 bytes are too many for a datagram");
  assert.equal(await deployment.metric("halfsync_datagrams_unsent_total"), 1);
});

test("a peer is a connection until it is idle, and then begins another", async (t) => {
  const client = await udpClient(t, port("shortIdle"));
  assert.equal(await client.ask("1"), "[1,1]");
  assert.equal(await closeReason(deployment, client.port), "idle");
  assert.equal(await client.ask("2"), "[1,2]");
});

test("a device keeps its actor and its mailbox when its address changes, and when it turns to TCP", async (t) => {
  const [first, second] = [await udpClient(t, port("tracker")), await udpClient(t, port("tracker"))];
  assert.equal(await first.ask("truck 1"), "1 km over udp");
  assert.equal(await first.ask("truck lock"), "LOCK");
  second.send("truck 2");
  assert.deepEqual((await second.take(2)).sort(), ["3 km over udp", "LOCK"]);
  assert.equal(await closeReason(deployment, first.port), "replaced");
  assert.equal(await second.ask("truck 4 lock"), "7 km over udp");
  assert.equal(await first.ask("truck 8"), "15 km over udp");
  await (await rawClient(t, port("tracker", 1), "truck 16\n")).sees("31 km over tcp\r\n");
});

test("a drained gateway hands a shared port over, and on its own ports serves only the peers that it has", async (t) => {
  const old = deployment.gateway;
  const [device, known, newcomer] = await Promise.all(
    ["shared", "json", "json"].map((name) => udpClient(t, port(name))),
  );
  const oldId = await device.ask("who");
  assert.equal(await known.ask("1"), "[1,1]");
  await deployment.add("gateway");
  assert.equal((await deployment.command("drain", oldId, "--over", "1h")).status, 0);
  await until("the old one to let go", async () => (await old.metric("halfsync_connections", '"shared"')) === 0);
  const devices = [device, ...(await Promise.all(Array.from({ length: 10 }, () => udpClient(t, port("shared")))))];
  for (const each of devices) assert.notEqual(await each.ask("who"), oldId);

  newcomer.send("1");
  await logged(({ peer, why }) => peer === `127.0.0.1:${newcomer.port}` && why.includes("takes no new peer"));
  assert.equal(await known.ask("2"), "[2,2]");
  assert.equal(await old.stop(), 0);
  assert.equal(await closeReason(deployment, known.port), "shutdown");
  assert.deepEqual(newcomer.datagrams, []);
});
