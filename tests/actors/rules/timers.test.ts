import assert from "node:assert/strict";
import { test } from "node:test";
import { range } from "../../behaviour/suite.ts";
import { DAY, fail, startRig } from "./rig.ts";

async function withTimers(t, onTimer = () => {}, options = {}) {
  const fired = [];
  const actor = {
    onTimer(own, name, frame) {
      onTimer(own, name, frame);
      fired.push(`${name}@${rig.server.now()}`);
    },
  };
  const rig = await startRig(t, { actor }, options);
  return { ...rig, fired };
}

const setAll = (count, ms) => (actor) => {
  for (const at of range(count)) actor.setTimer(`t${at}`, ms(at));
};

test("timers fire once, in order and on time, with no connection", async (t) => {
  const { post, advance, fired, actor } = await withTimers(t);
  await post(setAll(3, (at) => [2000, 0, 1000][at]));
  await advance(1999);
  assert.deepEqual(fired, ["t1@0", "t2@1000"]);
  await advance(60_000);
  assert.deepEqual(fired.slice(2), ["t0@2000"]);
  assert.equal(await actor.inspect(), undefined);
});

test("a timer that is set again fires at its last setting, later or earlier", async (t) => {
  const { post, advance, fired } = await withTimers(t);
  for (const ms of [1000, 1000, 1000, 60_000, 700]) {
    await post((actor) => actor.setTimer("silent", ms));
    await advance(600);
  }
  await advance(120_000);
  assert.deepEqual(fired, ["silent@3100"]);
});

test("a timer that is due and in the inbox does not fire once it is cleared, set again or deleted", async (t) => {
  const changes = [
    [(actor) => actor.clearTimer("t0"), []],
    [(actor) => actor.setTimer("t0", 5000), ["t0@6000"]],
    [(actor) => actor.delete(), []],
  ];
  for (const [change, expected] of changes) {
    const { post, advance, fired } = await withTimers(t, undefined, { waitMs: 1 });
    const gate = Promise.withResolvers();
    await post(setAll(1, () => 1000));
    await post((actor) => gate.promise.then(() => change(actor)));
    await advance(1000);
    gate.resolve();
    await advance(10_000);
    assert.deepEqual(fired, expected);
  }
});

test("of two that are due together, the first can clear the second, and set itself again", async (t) => {
  const { post, advance, fired } = await withTimers(t, (actor, name) => {
    actor.clearTimer("t1");
    if (++actor.state.count < 3) actor.setTimer(name, 1000);
  });
  await post(setAll(2, () => 1000));
  await advance(10_000);
  assert.deepEqual(fired, ["t0@1000", "t0@2000", "t0@3000"]);
});

test("a timer that fails is retried under one id, holds up nothing else, and can be cleared", async (t) => {
  const attempts = [];
  const onTimer = (_actor, name, { id, attempt }) => name === "t0" && attempts.push([id, attempt]) && fail();
  const { post, call, advance, fired, actor } = await withTimers(t, onTimer, { allowErrors: true });
  await post(setAll(2, (at) => 1000 + at));
  await advance(3000);
  assert.deepEqual(
    attempts,
    [1, 2, 3].map((attempt) => [attempts[0][0], attempt]),
  );
  assert.deepEqual(fired, ["t1@1001"]);
  assert.deepEqual((await actor.inspect()).retrying, [
    { source: "timer:t0", callback: "actor.onTimer", error: "it fails", attempts: 3, nextAt: 4000 },
  ]);
  await call((own) => own.clearTimer("t0"));
  await advance(10_000);
  assert.equal(attempts.length, 3);
  assert.equal(await actor.inspect(), undefined);
});

test("a timer that is given up is parked, and its replay changes the current state and keeps a newer setting", async (t) => {
  const onTimer = (actor, _name, { replayed }) => (replayed ? actor.state.count++ : fail("final"));
  const { server, post, advance, actor } = await withTimers(t, onTimer, { allowErrors: true });
  await post(setAll(1, () => 1000));
  await advance(10_000);
  assert.deepEqual(
    server.parked.map(({ kind, actor }) => [kind, actor]),
    [["timer", "a"]],
  );
  await post((own) => {
    own.state.count = 10;
    own.setTimer("t0", 1000);
  });
  assert.equal(await server.replay({ actor: "a" }), 1);
  const { state, timers } = await actor.inspect();
  assert.deepEqual([state, timers], [{ count: 11 }, [{ name: "t0", dueAt: 11_000 }]]);
});

test("10,000 timers of one actor fire once each, earliest first", async (t) => {
  const { post, advance, fired } = await withTimers(t);
  await post(setAll(10_000, (at) => 1000 + 1000 * (at % 2)));
  await advance(2000);
  const expected = [0, 1].flatMap((odd) => range(5000).map((at) => `t${2 * at + odd}@${1000 + 1000 * odd}`));
  assert.deepEqual(fired, expected);
});

test("the limit of 10,000 counts the timers that a callback leaves", async (t) => {
  const protocol = { retry: () => false, actor: { onTimer: (actor) => actor.setTimer("successor", DAY) } };
  const { server, call, advance, actor } = await startRig(t, protocol, { allowErrors: true });
  const oneMore = (own) => own.setTimer("more", DAY);
  await call((own) => range(10_001).map(() => own.setTimer("t0", 1000)).length);
  await call(setAll(10_000, (at) => (at === 0 ? 1000 : DAY)));
  await assert.rejects(call(oneMore), /10000 timers at most/);
  const twoForOne = (own) => [own.clearTimer("t1"), own.clearTimer("t1"), oneMore(own), own.setTimer("extra", DAY)];
  await assert.rejects(call(twoForOne), /10000 timers at most/);
  await advance(1000);
  assert.equal(server.failures.length, 2);
  await call((own) => [own.delete(), oneMore(own)]);
  assert.equal((await actor.inspect()).timers.length, 1);
});

test("a timer needs an onTimer, a name and a finite time", async (t) => {
  const { call } = await withTimers(t);
  for (const wrong of [
    ["t", -1],
    ["t", Number.NaN],
    ["t", Infinity],
    ["t", "5"],
    ["", 1],
  ]) {
    await call((actor) => assert.throws(() => actor.setTimer(...wrong), { code: "HS_BAD_ARGUMENT" }));
  }
  await (await startRig(t)).call((actor) => assert.throws(() => actor.setTimer("t", 1), /needs an onTimer/));
});

test("onTimer can tell silence from a frame or a post that is being retried", async (t) => {
  const seen = [];
  const onTimer = (actor) => seen.push(actor.isRetrying) && actor.setTimer("silent", 10_000);
  const { member, post, advance, actor } = await startRig(t, { actor: { onTimer } }, { allowErrors: true });
  const [silent, failing] = [await member(), await member()];
  let isMended = false;
  await silent.run((conn) => conn.actor.setTimer("silent", 10_000));
  await failing.run(() => isMended || fail("x".repeat(300)));
  await advance(10_000);
  assert.partialDeepStrictEqual((await actor.inspect()).retrying, [
    { source: failing.id, callback: "onFrame", error: "x".repeat(200) },
  ]);
  isMended = true;
  await advance(10_000);
  await post(() => fail());
  await advance(10_000);
  assert.deepEqual(seen, [true, false, true]);
});
