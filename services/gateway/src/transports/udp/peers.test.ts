import assert from "node:assert/strict";
import { test } from "node:test";
import { decodeSession, encodeSession } from "@halfsync/wire";
import { GatewayRig, send, write } from "../../../../../tests/harness/gateway-rig.ts";
import { Peers } from "./peers.ts";

/** A listener's peers on a real gateway, with a socket that takes everything. Each peer is known by its port. */
function setUp(limits = {}, options = {}) {
  const rig = new GatewayRig(options);
  const peers = new Peers(rig.gateway, "main", { peers: 100, inputBytes: 2 ** 25, ...limits });
  const sent = [];
  const socket = {
    send(bytes, port, _address, done) {
      sent.push([port, bytes.length]);
      queueMicrotask(() => done(null));
    },
  };
  const linkOf = (port) => [...rig.gateway.connections.values()].findLast(({ link }) => link.peer?.port === port).link;
  /** Receives a datagram from this peer. Returns why it was dropped, if it was. */
  const receive = (port, text = "a") => peers.take(Buffer.from(text), { address: "192.0.2.1", port }, socket);
  async function serve(...ports) {
    for (const port of ports) {
      assert.equal(receive(port), undefined);
      await rig.commitAll(linkOf(port));
    }
  }
  function logIn(port) {
    const { session } = linkOf(port).connection;
    session.replace(encodeSession({ ...decodeSession(session.bytes), user: "ada" }));
  }
  return { rig, peers, sent, linkOf, receive, serve, logIn };
}

test("a full listener drops newcomers, until a peer that has been silent for 5 s gives way", async () => {
  const { rig, linkOf, receive, serve } = setUp({ peers: 2 });
  await serve(1, 2);
  assert.match(receive(3), /all the peers that it may \(2\)/);
  await rig.advance(5000);
  assert.equal(receive(3), undefined);
  assert.deepEqual(await rig.commitAll(linkOf(1)), ["<close idle>"]);
  assert.equal(linkOf(2).connection.reason, undefined);
});

test("a flood of senders of one datagram each evicts no peer that has sent again or logged in", async () => {
  const { rig, peers, linkOf, receive, serve, logIn } = setUp({ peers: 8 });
  await serve(1, 1, 2);
  logIn(2);
  const established = [linkOf(1), linkOf(2)];
  let port = 100;
  for (let round = 0; round < 4; round++) {
    const dropped = Array.from({ length: 50 }, () => receive(port++)).filter(Boolean);
    assert.equal(dropped.length, 50 - 6);
    assert.ok(peers.room.connections <= 16);
    for (const { link } of rig.gateway.connections.values()) await rig.commitAll(link);
    await rig.advance(5000);
  }
  assert.deepEqual(
    established.map(({ connection }) => connection.reason),
    [undefined, undefined],
  );
});

test("established peers that have gone silent do not shut newcomers out", async () => {
  const { rig, receive, serve } = setUp({ peers: 4 });
  await serve(1, 1, 2, 2, 3, 3, 4, 4);
  await rig.advance(5000);
  assert.equal(receive(5), undefined);
});

test("with no worker, a flood holds bounded memory, and none of the room of the protocol's other listeners", async () => {
  const limits = { maxConnections: 2, maxBufferedBytes: 2 ** 20, protocols: { main: { maxConnections: 1 } } };
  const { rig, peers, receive, serve } = setUp({ peers: 10_000, inputBytes: 2 ** 23 }, limits);
  await serve(1);
  let port = 2;
  while (!receive(port++));
  assert.deepEqual([receive(port), peers.room.connections], ["too many new peers wait for a worker", 1 + 4096]);
  const large = "x".repeat(60_000);
  for (let each = 2; each < 200; each++) receive(each, large);
  assert.equal(receive(2), "too much input waits on this listener");
  assert.ok(peers.room.input.whole < 2 ** 22 + 61_000);
  assert.equal(receive(1), undefined, "a known peer with nothing waiting");

  await rig.advance(50);
  const stream = await rig.open();
  stream.feed(`${large}\n`);
  assert.equal(stream.isPaused, false);
  assert.equal(rig.accept(), undefined, "maxConnections still holds for the others");
});

test("many new peers are queued as a backlog, and known peers and other listeners' clients are not", async () => {
  const { rig, linkOf, receive, serve } = setUp();
  await serve(1);
  for (let port = 1; port < 100; port++) receive(port);
  const runs = [await rig.runsOf(linkOf(1)), await rig.runsOf(rig.accept()), await rig.runsOf(linkOf(99))];
  assert.deepEqual(
    runs.flat().map(({ isBacklog }) => isBacklog),
    [false, false, true],
  );
});

test("one peer's datagrams are dropped past its own limits, and taken again afterwards", async () => {
  const { rig, linkOf, receive } = setUp({}, { protocols: { main: { rateLimit: { frames: 10, perMs: 10 } } } });
  for (let count = 0; count < 10; count++) assert.equal(receive(1), undefined);
  assert.match(receive(1), /rateLimit/);
  rig.clock.advance(10);
  assert.equal(receive(1), undefined);

  for (let count = 0; count < 9; count++) assert.equal(receive(2, "x".repeat(60_000)), undefined);
  assert.match(receive(2), /this peer's datagrams wait/);
  await rig.commitAll(linkOf(2));
  assert.equal(receive(2), undefined);
});

test("a datagram that follows the decision to close begins a new connection", async () => {
  const { rig, linkOf, receive, serve } = setUp({ peers: 1 });
  await serve(1);
  const old = linkOf(1);
  receive(1, "before");
  old.connection.kick("replaced");
  receive(1, "after");
  assert.deepEqual(await rig.commitAll(old), ["before", "<close replaced>"]);
  receive(1, "later");
  assert.deepEqual(await rig.commitAll(linkOf(1)), ["<open>", "after", "later"]);
});

test("peers that are not logged in get three times what they sent, and share 1 MiB a second beyond that", async () => {
  const { rig, sent, linkOf, receive, serve, logIn } = setUp();
  await serve(1, 2, 3);
  logIn(3);
  const large = "x".repeat(60_000);
  const sendTo = (port, count, receipt?) =>
    rig.deliver(
      ...Array.from({ length: count }, () => send({ connections: [linkOf(port).connection.id] }, large, receipt)),
    );
  const countOf = (port) => sent.filter(([to]) => to === port).length;
  for (const port of [1, 2, 3]) await sendTo(port, 20);
  assert.deepEqual([1, 2, 3].map(countOf), [17, 0, 20]);
  assert.equal(rig.stats.of("main").unsentDatagrams, 23);
  assert.match(rig.logs[0].why, /conn.bind or conn.attach/);
  await sendTo(2, 1, "receipt");
  assert.deepEqual(rig.reports.receipt.failed, [linkOf(2).connection.id]);

  receive(2, "x".repeat(20_000));
  await rig.commit(linkOf(2), [write(large)]);
  await rig.advance(1000);
  await sendTo(1, 20);
  assert.deepEqual([1, 2].map(countOf), [34, 1]);
});
