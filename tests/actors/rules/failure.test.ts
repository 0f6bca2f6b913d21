import assert from "node:assert/strict";
import { test } from "node:test";
import { ALLOW_ERRORS, alterJobs, codesOf, count, DAY, fail, startRig } from "./rig.ts";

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
