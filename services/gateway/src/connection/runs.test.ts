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
  rig.gateway.onAudit(batch, new Set([batch]), []);
  assert.equal((await rig.runsOf(link)).length, 1);
  rig.gateway.onAudit(batch, new Set(), []);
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

test("no public method of a connection is called from inside another", async () => {
  const rig = new GatewayRig({ protocols: { main: { maxFrameBytes: 8 } } });
  const links = [await rig.open(), await rig.open(), await rig.open()];
  const [stack, nested, called] = [[], [], new Set()];
  for (const { connection } of links) {
    const methods = Object.entries(Object.getOwnPropertyDescriptors(Object.getPrototypeOf(connection)));
    for (const [name, { value: method }] of methods) {
      // These two are how the limits and the outbox answer, and they change no state of the lifecycle.
      if (!method || ["constructor", "onPauseChanged", "onBuffer"].includes(name)) continue;
      connection[name] = (...args) => {
        called.add(name);
        if (stack.push(name) > 1) nested.push(stack.join(" > "));
        const result = method.apply(connection, args);
        stack.pop();
        return result;
      };
    }
  }
  const [closing, failing, kicked] = links;
  for (const link of links) link.feed("a\n");
  failing.feed("x".repeat(20));
  closing.connection.onEnd();
  kicked.connection.kick("server");
  await rig.commit(closing, [write("bye"), { op: "switchMode", mode: "unknown" }, { op: "close", reason: "server" }]);
  await rig.advance(10_000);
  for (const link of links) await rig.commitAll(link);
  assert.deepEqual(nested, []);
  assert.ok(called.isSupersetOf(new Set(["flush", "switchMode", "close", "hangUp", "onClosed"])));
  assert.equal(rig.gateway.connections.size, 0);
});

test("an entry that cannot be read is counted, and closes no connection", async () => {
  const rig = new GatewayRig();
  const link = await rig.open();
  rig.gateway.onEntry(Buffer.of(99));
  link.feed("a\n");
  assert.deepEqual(await rig.commitAll(link), ["a\n"]);
  assert.deepEqual([rig.stats.unreadableEntries, rig.logs[0].code], [1, "HS_BAD_FORMAT"]);
});
