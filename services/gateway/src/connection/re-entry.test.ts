import assert from "node:assert/strict";
import { test } from "node:test";
import { GatewayRig, send, write } from "../../../../tests/harness/gateway-rig.ts";
import { CatchUp } from "../history/catch-up.ts";
import { Connection } from "./connection.ts";

/** Fails the test if a public method of the class runs inside another. Returns the names of those that have run. */
function forbidNesting(t, { prototype }) {
  const [stack, nested, called] = [[], [], new Set()];
  for (const [name, { value: method }] of Object.entries(Object.getOwnPropertyDescriptors(prototype))) {
    if (!method || name === "constructor") continue;
    t.mock.method(prototype, name, function (...args) {
      called.add(name);
      if (stack.push(name) > 1) nested.push(stack.join(" > "));
      const result = method.apply(this, args);
      stack.pop();
      return result;
    });
  }
  t.after(() => assert.deepEqual(nested, []));
  return called;
}

test("no way of closing re-enters a connection", async (t) => {
  const called = forbidNesting(t, Connection);
  const rig = new GatewayRig({ protocols: { main: { maxFrameBytes: 8 } } });
  const links = [await rig.open(), await rig.open(), await rig.open()];
  const [closing, failing, kicked] = links;
  for (const link of links) link.feed("a\n");
  failing.feed("x".repeat(20));
  closing.connection.onEnd();
  kicked.connection.kick("server");
  await rig.commit(kicked, [{ op: "setTimer", name: "late", ms: 1 }], { count: 0, isFinished: false });
  await rig.commit(closing, [write("bye"), { op: "switchMode", mode: "unknown" }, { op: "close", reason: "server" }]);
  await rig.advance(10_000);
  for (const link of links) await rig.commitAll(link);
  assert.ok(called.isSupersetOf(new Set(["flush", "switchMode", "setTimer", "close", "hangUp", "onClosed"])));
  assert.equal(rig.gateway.connections.size, 0);
});

test("nor does the input limit, when it pauses and resumes one", async (t) => {
  forbidNesting(t, Connection);
  const rig = new GatewayRig();
  const link = await rig.open();
  link.feed(`${"x".repeat(2 ** 19)}\n`);
  assert.equal(link.isPaused, true);
  await rig.commit(link);
  assert.equal(link.isPaused, false);
});

test("nor does a link that brings its next request as soon as the last is settled", async (t) => {
  forbidNesting(t, Connection);
  const rig = new GatewayRig();
  const link = rig.accept("main", { carriesMessages: true, answersOnce: true });
  const requests = ["first", "second"];
  link.onSettled = () => requests.length > 0 && link.feed(requests.shift());
  assert.deepEqual(await rig.commitAll(link), ["<open>", "first", "second"]);
});

/** What the broker may answer to a lookup: nothing was missed, or the id is not kept. */
const ANSWERS = { "a replay": [1, 0], "a gap": [-1, 0] };

for (const [behind, range] of Object.entries(ANSWERS)) {
  test(`a close behind ${behind} re-enters neither the connection nor its catch-up`, async (t) => {
    forbidNesting(t, Connection);
    const called = forbidNesting(t, CatchUp);
    const rig = new GatewayRig({ history: { async locate() {} } });
    const join = { op: "join", group: "room", from: { after: "7", last: 10 } };
    const link = await rig.open({ effects: [join, write("bye"), { op: "close", reason: "server" }] });
    await rig.deliver(send({ groups: ["room"] }, "too late", "receipt"));
    assert.deepEqual([link.text, link.endedAs], ["", undefined]);

    rig.gateway.onLocated([[1, ...range]]);
    assert.deepEqual(await rig.commitAll(link), ["<close server>"]);
    assert.deepEqual([link.text, rig.reports.receipt], ["bye", { written: [], failed: ["g-1"] }]);
    assert.ok(called.has("discard"));
  });
}
