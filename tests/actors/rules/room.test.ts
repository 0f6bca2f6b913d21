import assert from "node:assert/strict";
import { test } from "node:test";
import { MemoryBroker } from "../../../packages/broker/src/memory/index.ts";
import { BrokerClient, parkPosts } from "../../../packages/client/src/index.ts";
import { OpenActor } from "../../../packages/runner/src/actors/open-actor.ts";
import { range } from "../../behaviour/suite.ts";
import { ALLOW_ERRORS, alterJobs, codesOf, count, DAY, fail, startRig } from "./rig.ts";

/** A rig in which a share of Redis is full while `full.share` names it, with `full.part` of the capacity. */
async function withShares(t, protocol = {}) {
  const full = { share: undefined, part: 1 };
  alterJobs(t, ({ usage }) => ({
    usage: {
      ...usage,
      held: { ...usage.held, ...(full.share && { [full.share]: { p: full.part * usage.capacity } }) },
    },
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

test("a delivery that was accepted passes a full share for state, so a cancel behind it does too", async (t) => {
  const { full, server, actor } = await withShares(t);
  full.share = "state";
  for (const id of ["kept", "cancelled"]) await actor.deliver(id, { id, ttlMs: DAY });
  await actor.cancel("cancelled");
  assert.deepEqual([server.failures, (await actor.inspect()).mailbox.map(({ id }) => id)], [[], ["kept"]]);
});

test("a callback cannot deliver to another actor while the share for state is full", async (t) => {
  const { full, server, connect } = await withShares(t);
  const client = await connect();
  full.share = "state";
  await client.run((conn) => conn.to({ actor: "a" }).deliver("m", { id: "m", ttlMs: DAY }));
  assert.deepEqual([codesOf(server), await server.actors()], [["HS_FULL"], []]);
});

test("a post overdraws the share for state if a cancel waits behind it, within a bound", async (t) => {
  const { full, post, advance, actor } = await withShares(t);
  await actor.deliver("m", { id: "m", ttlMs: DAY });
  Object.assign(full, { share: "state", part: 0.385 });
  await post((own) => void Object.assign(own.state, { more: "x".repeat(2000) }));
  await actor.cancel("m");
  full.part = 0.5;
  await advance(3000);
  assert.equal((await actor.inspect()).deliveries, 1);
  full.part = 0.32;
  await advance(1000);
  assert.partialDeepStrictEqual(await actor.inspect(), { deliveries: 0, state: { more: "x".repeat(2000) } });
});

test("a connection overdraws the share for state while its acks could free some", async (t) => {
  const { full, server, member, actor } = await withShares(t);
  const client = await member();
  await actor.deliver("m", { id: "m", ttlMs: DAY });
  Object.assign(full, { share: "state", part: 0.32 });
  const grow = (conn) => void Object.assign(conn.actor.state, { more: `${conn.actor.state.more}${"x".repeat(2000)}` });
  await client.run(grow, (conn) => conn.actor.ack("m"));
  assert.deepEqual([server.failures, (await actor.inspect()).deliveries], [[], 0]);
  await client.run(grow);
  assert.deepEqual(codesOf(server), ["HS_FULL"]);
});

test("an attached connection that waits for room for its state, and then ends, has its close", async (t) => {
  const closes = [];
  const { full, member, advance } = await withShares(t, { onClose: (conn) => closes.push(conn.state.length) });
  const client = await member();
  full.share = "state";
  await client.run((conn) => void Object.assign(conn, { state: "x".repeat(2000) }));
  await advance(5000);
  await client.end();
  await advance(3000);
  assert.deepEqual(closes, [2000]);
});

test("a delivery that was parked keeps its time of expiry", async (t) => {
  const settled = [];
  const actor = { onSettled: (_actor, { id, outcome }) => settled.push(`${id} ${outcome}`) };
  const rig = await startRig(t, { actor }, ALLOW_ERRORS);
  const client = await rig.member();
  const stage = t.mock.method(OpenActor.prototype, "stage", () => fail("final"));
  await rig.actor.deliver("stale", { id: "stale", ttlMs: 1000 });
  await rig.actor.deliver("fresh", { id: "fresh", ttlMs: DAY });
  await rig.advance(2000);
  assert.equal(await rig.server.replay(), 2);
  stage.mock.restore();
  assert.equal(await rig.server.replay(), 2);
  assert.deepEqual([await client.replies(), settled], [["fresh"], ["stale expired"]]);
});

test("with the parked store full, the parking of an actor's posts waits for room, and then takes them all", async (t) => {
  const { full, server, post, advance } = await withShares(t);
  for (const _ of range(3)) await post(() => fail());
  full.share = "parked";
  const client = new BrokerClient(MemoryBroker.prototype.poller.mock.calls[0].this);
  const parking = parkPosts(client, { protocol: "p", actor: "a" }, 60_000);
  await advance(5000);
  assert.deepEqual([server.parked, await Promise.race([parking, "waits"])], [[], "waits"]);
  full.share = undefined;
  await advance(5000);
  assert.deepEqual([await parking, server.parked.length], [3, 3]);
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

test("a device whose first frame delivers to its own full mailbox still gets it all, up to twice the limit", async (t) => {
  const { server, member, actor } = await startRig(t, {}, ALLOW_ERRORS);
  for (const id of range(32)) await actor.deliver(MEBIBYTE, { id: String(id), ttlMs: DAY });
  const client = await member();
  await client.run(
    (conn) => conn.actor.deliver("config", { id: "config", ttlMs: DAY }),
    (conn) => conn.to({ actor: "a" }).deliver("more", { id: "more", ttlMs: DAY }),
    (conn) => conn.actor.ack("0"),
  );
  assert.deepEqual([server.failures, (await actor.inspect()).deliveries], [[], 33]);
  for (const id of range(34)) await client.run((conn) => conn.actor.deliver(MEBIBYTE, { id: `x${id}`, ttlMs: DAY }));
  assert.deepEqual([codesOf(server), (await actor.inspect()).deliveries], [["HS_FULL"], 66]);
});

test("two devices that deliver to each other's full mailboxes both get to their acks", async (t) => {
  const { server, connect } = await startRig(t);
  const pairs = [
    ["a", "b"],
    ["b", "a"],
  ];
  for (const [actor] of pairs)
    for (const id of range(33))
      await server.to({ actor }).deliver(MEBIBYTE.slice(20_000), { id: String(id), ttlMs: DAY });
  for (const [own, other] of pairs) {
    const client = await connect();
    await client.run(
      (conn) => conn.attach(own),
      (conn) => conn.to({ actor: other }).deliver("hello", { id: "hello", ttlMs: DAY }),
      (conn) => [conn.actor.ack("hello"), conn.send("went on")],
    );
    assert.ok((await client.replies()).includes("went on"));
  }
});
