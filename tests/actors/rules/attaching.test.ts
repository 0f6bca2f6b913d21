import assert from "node:assert/strict";
import { test } from "node:test";
import { fail, startRig } from "./rig.ts";

const EXCLUSIVE = { exclusive: true };

/** Callbacks that record their name, and the actor that they ran under. */
function recordingCallbacks(calls, attachIn) {
  const names = ["onUpgrade", "onOpen", "onAttach", "onTimer", "onIdle", "onError", "onClose"];
  const callback = (name) => (conn) => {
    calls.push(conn.actor ? `${name} ${conn.actor.name} ${conn.actor.connections.length}` : name);
    if (name === attachIn && !conn.actor) conn.attach("a", EXCLUSIVE);
    if (name === "onOpen") conn.setTimer("t", 1000);
    if (name === "onError") return "drop";
  };
  return { idleTimeoutMs: 60_000, ...Object.fromEntries(names.map((name) => [name, callback(name)])) };
}

const ORDER = ["onUpgrade", "onOpen", "onTimer", "onError", "onIdle"];

for (const transport of ["websocket", "http"]) {
  const order = ORDER.slice(Number(transport === "http"));
  for (const [place, attachIn] of order.entries()) {
    test(`over ${transport}, ${attachIn} may attach, and onAttach runs next`, async (t) => {
      const calls = [];
      const { server, connect, nameOf, advance } = await startRig(t, recordingCallbacks(calls, attachIn), {
        allowErrors: true,
      });
      const client = await connect({ transport });
      const send = (script) => (transport === "http" ? client.request({ body: nameOf(script) }) : client.run(script));
      await advance(1000);
      await send(() => fail("final"));
      await advance(90_000);
      client.end();
      assert.deepEqual(await server.actors(), []);
      const attached = ["onAttach", ...order.slice(place + 1)].map((name) => `${name} a 1`);
      assert.deepEqual(calls, [...order.slice(0, place + 1), ...attached, "onClose a 0"]);
    });
  }
}

test("onFrames may attach, and gets later frames under the actor", async (t) => {
  const onFrames = (conn, messages) =>
    conn.actor ? conn.send(`${conn.actor.name} ${messages}`) : conn.attach(messages[0]);
  const client = await (await startRig(t, { onFrames, onAttach: (conn) => conn.send("attached") })).connect();
  client.send("a", "with the login");
  assert.equal(await client.next(), "attached");
  client.send("1", "2");
  assert.equal(await client.next(), "a 1,2");
});

test("over HTTP, onAttach can answer the request that attached, and never a later one", async (t) => {
  const { connect, nameOf } = await startRig(t, {
    onAttach: (conn) => conn.send(`from onAttach of ${conn.actor.name}`),
  });
  const ask = async (client, script) => String((await client.request({ body: nameOf(script) })).body);
  const [silent, eager] = [await connect({ transport: "http" }), await connect({ transport: "http" })];
  assert.equal(await ask(silent, (conn) => conn.attach("a")), "from onAttach of a");
  const answers = [ask(eager, (conn) => [conn.attach("a"), conn.send("first")]), ask(eager, () => {})];
  assert.deepEqual(await Promise.all(answers), ["first", ""]);
});

test("a connection attaches once, to a name, and not in onClose", async (t) => {
  const refuses = (conn, name) => assert.throws(() => conn.attach(name), { code: "HS_BAD_ARGUMENT" });
  const onClose = t.mock.fn((conn) => refuses(conn, "a"));
  const { server, connect } = await startRig(t, { onClose });
  await (await connect()).run(
    (conn) => [refuses(conn, ""), refuses(conn, 7), conn.attach("a"), refuses(conn, "b")],
    (conn) => refuses(conn, "a"),
  );
  await connect();
  await server.stop();
  assert.equal(onClose.mock.callCount(), 2);
});

test("however a connection ends around its attach, it leaves no member behind", async (t) => {
  const attach = (conn) => conn.attach("a", EXCLUSIVE);
  const final = () => fail("final");
  const cases = {
    "a refused upgrade": [{ onUpgrade: (conn) => attach(conn) ?? { status: 401 } }],
    "an upgrade that throws": [{ onUpgrade: (conn) => attach(conn) ?? fail() }],
    "a close with the upgrade": [{ onUpgrade: (conn) => attach(conn) ?? conn.close() }],
    "a close in onAttach, before onOpen": [{ onUpgrade: attach, onAttach: (conn) => conn.close() }],
    "a failed onAttach, before onOpen": [{ onUpgrade: attach, onAttach: final }],
    "a failed onOpen": [{ onUpgrade: attach, onOpen: final }],
    "a close with the attach": [{}, (conn) => [attach(conn), conn.close()], final],
    "a failed onAttach": [{ onAttach: final }, attach, () => {}],
    "an onError that parks": [{ onError: attach }, final, () => {}],
    "a failed onClose": [{ onClose: final }, attach, (conn) => conn.close()],
  };
  for (const [name, [protocol, ...frames]] of Object.entries(cases)) {
    const { server, connect, actor } = await startRig(t, protocol, { allowErrors: true });
    const client = await connect();
    await client.run(...frames);
    await client.closed();
    assert.equal(await actor.inspect(), undefined, name);
    await server.replay();
    assert.equal(await actor.inspect(), undefined, `the replay of ${name}`);
  }
});

test("a client that vanishes while its upgrade attaches leaves no member behind", async (t) => {
  const gate = Promise.withResolvers();
  const attach = t.mock.fn((conn) => conn.attach("a", EXCLUSIVE));
  const onUpgrade = (conn) => gate.promise.then(() => attach(conn));
  const { connect, actor } = await startRig(t, { onUpgrade }, { waitMs: 1 });
  (await connect()).destroy();
  gate.resolve();
  assert.equal(await actor.inspect(), undefined);
  assert.equal(attach.mock.callCount(), 1);
});

test("a hand-over waits out the older connection's retries, is not idle meanwhile, and holds no lock", async (t) => {
  const calls = [];
  const protocol = {
    idleTimeoutMs: 5000,
    onAttach: (conn) => calls.push(`attach ${conn.id}`),
    onClose: (conn, reason) => calls.push(`${reason} ${conn.id}`),
  };
  const { server, member, advance, call, actor } = await startRig(t, protocol, { allowErrors: true });
  const old = await member(EXCLUSIVE);
  await old.run(
    () => server.now() < 60_000 && fail(),
    () => calls.push("last frame"),
  );
  const [middle, last] = [await member(EXCLUSIVE), await member(EXCLUSIVE)];
  await advance(59_000);
  assert.deepEqual(await call((own) => own.connections), [old.id]);
  assert.deepEqual((await actor.inspect()).waiting, [middle.id, last.id]);
  await advance(5000);
  assert.deepEqual(calls.splice(0), [
    `attach ${old.id}`,
    "last frame",
    `replaced ${old.id}`,
    `attach ${middle.id}`,
    `replaced ${middle.id}`,
    `attach ${last.id}`,
  ]);
  await advance(3000);
  assert.deepEqual(calls, [`idle ${last.id}`]);
});

test("an exclusive login replaces every earlier member, and no later one", async (t) => {
  const { member, call } = await startRig(t);
  const earlier = [await member(), await member()];
  const later = [await member(EXCLUSIVE), await member()];
  for (const client of earlier) assert.deepEqual(await client.closed(), { reason: "replaced" });
  assert.deepEqual(
    await call((own) => own.connections),
    later.map(({ id }) => id),
  );
});

test("the posts of an exclusive connection stay behind those of the one that it replaced", async (t) => {
  const handled = [];
  const { server, member, nameOf, advance } = await startRig(t, {}, { allowErrors: true });
  const posting = (script) => (conn) => conn.to({ actor: "b" }).post(nameOf(script));
  await (await member(EXCLUSIVE)).run(posting(() => (server.now() === 0 ? fail() : handled.push("old"))));
  await (await member(EXCLUSIVE)).run(posting(() => handled.push("new")));
  await (await member()).run(posting(() => handled.push("another source")));
  await advance(1000);
  assert.deepEqual(handled, ["another source", "old", "new"]);
});

test("send, ask and close reach an actor's connections", async (t) => {
  const { member, connect, actor } = await startRig(t);
  await assert.rejects(actor.ask("?", { token: "t" }), { code: "HS_OFFLINE" });
  const [first, second, unattached] = [await member(), await member(), await connect()];
  const answer = actor.ask("?", { token: "t" });
  assert.deepEqual([await first.next(), await second.next()], ["?", "?"]);
  await unattached.run((conn) => [conn.answer("t", "wrong"), conn.to({ actor: "a", except: first.id }).send("hi")]);
  await second.run((conn) => conn.answer("t", "right"));
  assert.deepEqual([await answer, await first.replies(), await second.replies()], ["right", [], ["hi"]]);
  await actor.close();
  assert.deepEqual([await first.closed(), await second.closed()], [{ reason: "server" }, { reason: "server" }]);
});

test("what onAttach sends to its actor reaches the newcomer too, in order", async (t) => {
  const onAttach = (conn) => {
    conn.to({ actor: "a" }).send(`${conn.actor.connections.length} present`);
    conn.send("welcome");
  };
  const { member } = await startRig(t, { onAttach });
  const [first, second] = [await member(), await member()];
  assert.deepEqual(await first.replies(), ["1 present", "welcome", "2 present"]);
  assert.deepEqual(await second.replies(), ["2 present", "welcome"]);
});
