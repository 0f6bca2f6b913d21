import assert from "node:assert/strict";
import { test } from "node:test";
import { GatewayRig } from "../../../../tests/harness/gateway-rig.ts";

const protocols = { main: {}, other: {} };

function fill(rig, protocol) {
  const links = [];
  for (let link = rig.accept(protocol); link; link = rig.accept(protocol)) links.push(link);
  return links;
}

test("one protocol can take most connections, but not another's reserve", () => {
  const rig = new GatewayRig({ protocols, maxConnections: 40 });
  const [main, other] = [fill(rig, "main").length, fill(rig, "other").length];
  assert.ok(main > 20 && other > 0, `${main} and ${other}`);
  assert.deepEqual([main + other, rig.stats.of("main").refused], [40, 1]);
});

test("a connection's place is free again once its close is committed", async () => {
  const rig = new GatewayRig({ maxConnections: 3 });
  const [link] = fill(rig, "main");
  link.destroy();
  assert.deepEqual(await rig.commitAll(link), ["<open>", "<close client>"]);
  assert.equal(fill(rig, "main").length, 1);
});

test("a flood of input pauses its senders, but neither a quiet client nor another protocol", async () => {
  const rig = new GatewayRig({ protocols, maxBufferedBytes: 2 ** 20 });
  const [quiet, other] = [await rig.open(), await rig.open({ protocol: "other" })];
  const flooders = Array.from({ length: 20 }, () => rig.accept());
  const line = `${"x".repeat(10_000)}\n`;
  while (flooders.some((link) => !link.isPaused)) for (const link of flooders) if (!link.isPaused) link.feed(line);
  assert.ok(rig.gateway.inputLimit.used < 1.25 * 2 ** 20, `${rig.gateway.inputLimit.used} bytes are held`);

  await rig.advance(100);
  quiet.feed("a\n");
  other.feed(line.repeat(5));
  assert.deepEqual([quiet.isPaused, other.isPaused], [false, false]);

  for (const link of [...flooders, quiet, other]) await rig.commitAll(link);
  assert.deepEqual([rig.gateway.inputLimit.used, rig.gateway.inputLimit.pausedCount], [0, 0]);
});

test("a gateway that is full of half frames lets a few finish, and closes those that stall", async () => {
  const rig = new GatewayRig({ maxBufferedBytes: 2 ** 20 });
  const links = Array.from({ length: 40 }, () => rig.accept());
  for (const link of links) await rig.commit(link);
  for (const piece of ["x".repeat(50_000), "x"]) for (const link of links) link.feed(piece);
  assert.ok(links.every((link) => link.isPaused));
  await rig.advance(100);
  const [finishing, stalling, ...others] = links.filter((link) => !link.isPaused);
  assert.ok(others.length < links.length / 2);
  finishing.feed("\n");
  assert.equal((await rig.commitAll(finishing)).length, 1);
  await rig.advance(6000);
  assert.deepEqual([finishing.endedAs, stalling.connection.reason], [undefined, "slow"]);
});

test("once a turn has read megabytes, large senders wait for the next, and a quiet client does not", async () => {
  const rig = new GatewayRig();
  const links = [];
  for (let count = 0; count < 20; count++) links.push(await rig.open());
  const [quiet, ...senders] = links;
  for (const link of senders) link.feed("x".repeat(400_000));
  quiet.feed("ping\n");
  assert.deepEqual([senders[0].isPaused, senders.at(-1).isPaused, quiet.isPaused], [false, true, false]);
  await rig.settle();
  assert.ok(links.every((link) => !link.isPaused));
});

test("when the connections that may finish a frame have closed, others are resumed without waiting for a sweep", async () => {
  const rig = new GatewayRig({ maxBufferedBytes: 2 ** 20 });
  const links = Array.from({ length: 60 }, () => rig.accept());
  for (const link of links) await rig.commit(link);
  for (const piece of ["x".repeat(50_000), "x"]) for (const link of links) link.feed(piece);
  await rig.advance(100);
  const [finishers, waiting] = [links.filter((link) => !link.isPaused), links.filter((link) => link.isPaused)];
  for (const { connection } of finishers) connection.onClosed();
  await rig.settle();
  assert.ok(waiting.some((link) => !link.isPaused));
});
