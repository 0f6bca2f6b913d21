import assert from "node:assert/strict";
import { test } from "node:test";
import { range } from "../../behaviour/suite.ts";
import { alterJobs, DAY, fail, startRig } from "./rig.ts";

const ALLOW_ERRORS = { allowErrors: true };
const codesOf = (server) => [...new Set(server.failures.map(({ error }) => error.code))];
const count = (actor) => ++actor.state.count;

test("an attempt that fails, in any way and in any callback, changes nothing", async (t) => {
  const endings = [() => fail("final"), (actor) => Object.assign(actor.state, { fail }), () => new Promise(() => {})];
  for (const end of endings) {
    const posted = t.mock.fn();
    const attempt = (actor) => {
      count(actor);
      actor.clearTimer("kept");
      actor.ack("kept");
      actor.delete();
      actor.setTimer("lost", DAY);
      actor.deliver("lost", { id: "lost", ttlMs: DAY });
      actor.to({ actor: "a" }).send("lost");
      actor.to({ actor: "b" }).post(rig.nameOf(posted));
      actor.to({ actor: "b" }).deliver("lost", { id: "lost", ttlMs: DAY });
      return end(actor);
    };
    const actor = { onTimer: attempt, onSettled: attempt };
    const protocol = { timeoutMs: 5000, retry: () => false, onError: () => "drop", actor };
    const rig = await startRig(t, protocol, { ...ALLOW_ERRORS, waitMs: 1 });
    const client = await rig.member();
    await rig.post((own) => [count(own), own.setTimer("kept", DAY), own.deliver("kept", { id: "kept", ttlMs: DAY })]);
    const before = await rig.actor.inspect();

    await rig.post((own) => [own.setTimer("soon", 0), own.deliver("brief", { id: "brief", ttlMs: 0 })]);
    await rig.post(attempt);
    await client.run((conn) => attempt(conn.actor));
    await rig.advance(25_000);
    assert.equal(rig.server.failures.length, 4);
    assert.deepEqual(await rig.actor.inspect(), before);
    assert.deepEqual([await client.replies(), await rig.server.actors()], [["kept"], ["a"]]);
    assert.equal(posted.mock.callCount(), 0);
  }
});

test("a failure in the middle of a turn keeps what came before it", async (t) => {
  const { post, call } = await startRig(t, {}, ALLOW_ERRORS);
  await Promise.all([post(count), post((actor) => [count(actor), actor.delete(), fail("final")]), post(count)]);
  assert.equal(await call(count), 3);
});

test("an actor object throws once its callback has ended", async (t) => {
  const { call } = await startRig(t);
  let kept;
  await call((actor) => {
    kept = actor;
  });
  const uses = [count, (own) => own.delete(), (own) => own.ack("a"), (own) => own.to({ actor: "b" }).post(1)];
  for (const use of uses) assert.throws(() => use(kept), { code: "HS_CALLBACK_ENDED" });
});

test("later posts pass a parked one, whose caller is told, and its replay commits", async (t) => {
  const { server, call } = await startRig(t, {}, ALLOW_ERRORS);
  const tenfold = (actor, { replayed }) =>
    replayed ? Object.assign(actor.state, { count: 10 * actor.state.count }) : fail("final");
  await assert.rejects(call(tenfold), { code: "HS_CALLBACK_FAILED", message: /was parked: final/ });
  assert.equal(await call(count), 1);
  await server.replay();
  assert.equal(await call(count), 11);
});

test("a member's parked frames are replayed under the actor, after it has gone", async (t) => {
  const { server, member, call } = await startRig(t, {}, ALLOW_ERRORS);
  const client = await member({ exclusive: true });
  await client.run(
    (conn, { replayed }) => (replayed ? count(conn.actor) : fail("final")),
    (conn) => count(conn.actor),
  );
  const next = await member({ exclusive: true });
  assert.equal(await call(count), 1);
  assert.equal(await server.replay(), 2);
  assert.deepEqual(await call((actor) => [actor.state.count, actor.connections]), [3, [next.id]]);
});

test("a callback that holds an actor can neither ask it nor wait for any post", async (t) => {
  const { server, member, connect, call, nameOf } = await startRig(t);
  const codeOf = (promise) =>
    promise.then(
      () => "done",
      ({ code }) => code,
    );
  const tryAll = () =>
    Promise.all([
      codeOf(server.to({ actor: "a" }).ask("?", { token: "t" })),
      codeOf(server.to({ actor: "a" }).post(nameOf(count), { wait: true })),
      codeOf(server.to({ actor: "b" }).post(nameOf(count), { wait: true })),
      codeOf(server.to({ actor: "b" }).ask("?", { token: "u" })),
      codeOf(server.to({ actor: "a" }).post(nameOf(count))),
    ]);
  const [unattached, holding] = [await connect(), ["HS_ASK_SELF", "HS_ASK_SELF", "HS_ASK_SELF", "HS_OFFLINE", "done"]];
  const report = async (conn) => conn.send(String(await tryAll()));
  await unattached.run(report);
  assert.equal(await unattached.next(), "HS_OFFLINE,done,done,HS_OFFLINE,done");
  assert.deepEqual(await call(tryAll), holding);
  const client = await member();
  await client.run(report);
  assert.equal(await client.next(), String(holding));
});

test("attaching through an old gateway fails retryably, and names it", async (t) => {
  alterJobs(t, ({ data }) => ({ data: { ...data, level: 0 } }));
  const { server, member, advance } = await startRig(t, { retry: undefined }, ALLOW_ERRORS);
  const client = await member();
  await advance(100);
  assert.deepEqual([codesOf(server), server.failures.length, await server.actors()], [["HS_OLD_GATEWAY"], 2, []]);
  assert.ok(server.failures[0].error.message.includes(client.id.split("-")[0]));
});

/** A rig in which a share of Redis is full while `full.share` names it. */
async function withShares(t, protocol = {}) {
  const full = { share: undefined };
  alterJobs(t, ({ usage }) => ({
    usage: { ...usage, held: { ...usage.held, ...(full.share && { [full.share]: { p: usage.capacity } }) } },
  }));
  return { full, ...(await startRig(t, protocol, ALLOW_ERRORS)) };
}

test("with the share of state full, what adds nothing commits, and what adds waits", async (t) => {
  const { full, server, post, member, advance, actor } = await withShares(t, { actor: { onTimer() {} } });
  await post((own) => [count(own), own.setTimer("t", DAY)]);
  await post(count, "plain");
  await post(count, "gone");
  const client = await member();
  full.share = "state";
  await post(count, "plain");
  await post((own) => own.state, "only read");
  await server.to({ actor: "gone" }).delete();
  await client.run(({ actor: own }) => [count(own), own.setTimer("t", DAY)]);
  assert.deepEqual([server.failures, await server.actors()], [[], ["a", "plain"]]);

  await post(count, "new");
  await post((own) => own.setTimer("t", DAY), "plain");
  await client.run(({ actor: own }) => own.deliver("m", { id: "m", ttlMs: DAY }));
  await post((own) => Object.assign(own.state, { more: "x".repeat(100) }));
  assert.deepEqual([codesOf(server), server.failures.length], [["HS_FULL"], 4]);
  full.share = undefined;
  await advance(1000);
  assert.deepEqual([await client.replies(), await server.actors()], [["m"], ["a", "new", "plain"]]);
  full.share = "state";
  await client.run(({ actor: own }) => [count(own), own.ack("m")]);
  assert.deepEqual([server.failures.length, (await actor.inspect()).deliveries], [4, 0]);
});

test("a delivery that was parked for lack of room keeps its time of expiry", async (t) => {
  const settled = [];
  const onSettled = (_actor, { id, outcome }) => settled.push(`${id} ${outcome}`);
  const { full, server, member, advance, actor } = await withShares(t, { retry: () => false, actor: { onSettled } });
  const client = await member();
  full.share = "state";
  await actor.deliver("stale", { id: "stale", ttlMs: 1000 });
  await actor.deliver("fresh", { id: "fresh", ttlMs: DAY });
  await advance(2000);
  assert.equal(await server.replay(), 2);
  full.share = undefined;
  assert.equal(await server.replay(), 2);
  assert.deepEqual([await client.replies(), settled], [["fresh"], ["stale expired"]]);
});

test("with the parked store full, a post that is given up waits for room", async (t) => {
  const { full, server, post, advance, call } = await withShares(t);
  full.share = "parked";
  await post(() => fail("final"));
  await advance(10_000);
  assert.deepEqual(server.parked, []);
  full.share = undefined;
  await advance(2000);
  assert.deepEqual([server.parked.length, await call(count)], [1, 1]);
});

/** 32 of these fill an inbox or a mailbox of the in-memory broker. */
const MEBIBYTE = "x".repeat(2 ** 20);

test("a full inbox refuses callers outside, holds a posting connection, and takes posts from actors", async (t) => {
  let [isStuck, handled] = [true, 0];
  const relay = (own) => own.to({ actor: "a" }).post("from b");
  const onMessage = (own) => (own.name === "b" ? relay(own) : isStuck ? fail() : handled++);
  const { server, connect, advance, actor } = await startRig(t, { actor: { onMessage } }, ALLOW_ERRORS);
  for (const _ of range(32)) await actor.post(MEBIBYTE);
  await assert.rejects(actor.post("refused"), { code: "HS_FULL", message: /inbox of the actor p@a/ });
  await server.to({ actor: "b" }).post("relay", { wait: true });
  const client = await connect();
  await client.run(
    (conn) => [relay(conn), conn.send("posted")],
    (conn) => conn.send("later"),
  );
  await advance(5000);
  assert.deepEqual(await client.replies(), ["posted"]);
  isStuck = false;
  await advance(5000);
  assert.deepEqual([await client.replies(), handled], [["later"], 34]);
});

test("a full mailbox refuses callers outside, holds a delivering connection, and can be emptied", async (t) => {
  const { connect, advance, actor } = await startRig(t, {}, ALLOW_ERRORS);
  for (const id of range(32)) await actor.deliver(MEBIBYTE, { id: String(id), ttlMs: DAY });
  await assert.rejects(actor.deliver("m", { id: "m", ttlMs: DAY }), { code: "HS_FULL", message: /mailbox/ });
  const client = await connect();
  const deliver = (id) => (conn) => [conn.to({ actor: "a" }).deliver(id, { id, ttlMs: DAY }), conn.send(id)];
  await client.run(deliver("one"), deliver("two"));
  await advance(5000);
  assert.deepEqual(await client.replies(), ["one"]);
  await actor.cancel("0");
  await advance(5000);
  assert.deepEqual([await client.replies(), (await actor.inspect()).deliveries], [["two"], 33]);
});

test("a completion that delivers to a full mailbox fails, and is retried until there is room", async (t) => {
  const onCompletion = ({ key }, all) => all.to({ protocol: "p", actor: "a" }).deliver(key, { id: key, ttlMs: DAY });
  const { connect, server, advance, actor } = await startRig(t, { onCompletion }, ALLOW_ERRORS);
  for (const id of range(32)) await actor.deliver(MEBIBYTE, { id: String(id), ttlMs: DAY });
  await (await connect()).run((conn) => conn.send("m", { key: "k" }));
  assert.deepEqual([codesOf(server), (await actor.inspect()).deliveries], [["HS_FULL"], 32]);
  await actor.cancel("0");
  await advance(5000);
  assert.equal((await actor.inspect()).deliveries, 32);
});

test("an attached connection that has ended waits no longer for a full mailbox, and has its close", async (t) => {
  const closes = [];
  const { member, server, advance } = await startRig(t, { onClose: (_, reason) => closes.push(reason) }, ALLOW_ERRORS);
  const full = server.to({ actor: "full" });
  for (const id of range(32)) await full.deliver(MEBIBYTE, { id: String(id), ttlMs: DAY });
  const client = await member();
  const deliver = (id) => (conn) => conn.to({ actor: "full" }).deliver(id, { id, ttlMs: DAY });
  await client.run(deliver("one"), deliver("two"), deliver("three"));
  await advance(5000);
  assert.equal((await full.inspect()).deliveries, 33);
  await client.end();
  await advance(5000);
  assert.deepEqual([closes, (await full.inspect()).deliveries], [["client"], 35]);
});
