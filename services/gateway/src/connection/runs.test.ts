import assert from "node:assert/strict";
import { test } from "node:test";
import { fixedSize } from "@halfsync/codecs";
import { GatewayRig, write } from "../../../../tests/harness/gateway-rig.ts";

test("a connection has one run in flight, until a commit finishes it", async () => {
  const rig = new GatewayRig();
  const link = await rig.open();
  const inFlight = async () => (await rig.runsOf(link)).map(({ first, events }) => [first, ...events]);
  link.feed("a\nb\n");
  await rig.settle();
  link.feed("c\n");
  assert.deepEqual(await inFlight(), [[1, "a\n", "b\n"]]);
  await rig.commit(link, [write("A")], { count: 1, isFinished: false });
  assert.deepEqual([link.text, await inFlight()], ["A", [[1, "a\n", "b\n"]]]);
  await rig.commit(link);
  assert.deepEqual(await inFlight(), [[3, "c\n"]]);
});

test("a run that the broker lost is sent again, and a late commit of the lost copy writes nothing", async () => {
  const rig = new GatewayRig();
  const link = await rig.open();
  link.feed("a\n");
  const [{ batch }] = await rig.runsOf(link);
  rig.gateway.onAudit({ last: batch, batches: [batch], lostTasks: [], receipts: [] });
  assert.equal((await rig.runsOf(link)).length, 1);
  rig.gateway.onAudit({ last: batch, batches: [], lostTasks: [], receipts: [] });
  assert.deepEqual(await rig.commit(link, [write("lost")]), ["a\n"]);
  assert.deepEqual(await rig.commit(link, [write("again")]), ["a\n"]);
  assert.deepEqual([link.text, await rig.runsOf(link)], ["again", []]);
});

test("after a switch of mode, the rest of the run is split by the new codec", async () => {
  const rig = new GatewayRig({ protocols: { main: { modes: { data: { codec: fixedSize(3), onFrame() {} } } } } });
  const link = await rig.open();
  link.feed("switch\na\nb\ncd");
  await rig.commit(link, [{ op: "switchMode", mode: "data" }], { count: 1 });
  assert.deepEqual(await rig.commitAll(link), ["a\nb", "\ncd"]);
});

test("an entry that cannot be read is counted, and closes no connection", async () => {
  const rig = new GatewayRig();
  const link = await rig.open();
  rig.gateway.onEntry(Buffer.of(99));
  link.feed("a\n");
  assert.deepEqual(await rig.commitAll(link), ["a\n"]);
  assert.deepEqual([rig.stats.unreadableEntries, rig.logs[0].code], [1, "HS_BAD_FORMAT"]);
});
