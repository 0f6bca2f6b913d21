import assert from "node:assert/strict";
import { test } from "node:test";
import { fail, startRig } from "./rig.ts";

const read = (actor) => actor.state;
const count = (actor) => ++actor.state.count;
const endOf = (client) => () => client.end();

test("an actor whose state is untouched is stored only while it has a connection, a timer or mail", async (t) => {
  const { server, call, member, actor, advance } = await startRig(t, { actor: { onTimer: read } });
  await call(read);
  await call((own) => [own.state.count++, own.state.count--]);
  assert.deepEqual(await server.actors(), []);
  // Each of these keeps the actor in use. One that does not end by itself returns a function that ends it.
  const uses = [
    () => member().then(endOf),
    () => call((own) => own.setTimer("t", 1000)),
    () => actor.deliver("m", { id: "m", ttlMs: 1000 }),
  ];
  for (const use of uses) {
    const end = await use();
    await call(read);
    assert.deepEqual(await server.actors(), ["a"]);
    end?.();
    await advance(1000);
    assert.deepEqual(await server.actors(), []);
  }
});

test("neither a new default nor another actor's fractions make an untouched actor stay", async (t) => {
  const { server, call, member, deploy } = await startRig(t, { actor: { state: () => ({ litres: 0 }) } });
  const client = await member();
  await call(read);
  // V8 then holds this field as a double in every object of this shape, and serializes even a 0 differently.
  await call((other) => Object.assign(other.state, { litres: 0.5 }), "b");
  await call(read);
  await deploy({ actor: { state: () => ({ litres: 0, more: 1 }) } });
  assert.deepEqual(await call(read), { litres: 0, more: 1 });
  client.end();
  assert.deepEqual(await server.actors(), ["b"]);
});

test("ttlMs forgets an actor that has been unused for so long, and by default nothing does", async (t) => {
  const [brief, lasting] = [await startRig(t, { actor: { ttlMs: 1000 } }), await startRig(t)];
  await lasting.call(count);
  await lasting.advance(60_000);
  assert.equal(await lasting.call(count), 2);
  for (const expected of [1, 2, 3]) {
    assert.equal(await brief.call(count), expected);
    await brief.advance(999);
  }
  await brief.advance(1);
  assert.deepEqual([await brief.server.actors(), await brief.call(count)], [[], 1]);
});

test("an actor with a connection, a timer or mail outlives ttlMs, which counts from the end of that", async (t) => {
  const { server, call, member, actor, advance } = await startRig(t, { actor: { ttlMs: 1000, onTimer() {} } });
  // Each of these keeps the actor in use. One that does not end by itself returns a function that ends it.
  const uses = [
    () => member().then(endOf),
    () => call((own) => own.setTimer("t", 5000)),
    () => actor.deliver("m", { id: "m", ttlMs: 5000 }),
    () => actor.deliver("m", { id: "m", ttlMs: Infinity }).then(() => () => actor.cancel("m")),
  ];
  for (const use of uses) {
    await call(count);
    const end = await use();
    await advance(5000);
    await end?.();
    await advance(999);
    assert.deepEqual((await actor.inspect())?.state, { count: 1 }, String(use));
    await advance(1);
    assert.deepEqual(await server.actors(), []);
  }
});

test("delete forgets state and timers, keeps connections, and keeps what the callback does next", async (t) => {
  const { call, member, actor } = await startRig(t, { actor: { onTimer() {} } });
  const client = await member();
  await call((own) => [count(own), own.setTimer("old", 1000), Object.assign(own.state, { old: true })]);
  await client.run(({ actor: own }) => [own.delete(), count(own), own.setTimer("new", 1000)]);
  const { state, timers, connections } = await actor.inspect();
  assert.deepEqual([state, timers, connections], [{ count: 1 }, [{ name: "new", dueAt: 1000 }], [client.id]]);
  client.end();
  await actor.delete();
  assert.equal(await actor.inspect(), undefined);
});

for (const owner of ["connection", "actor"]) {
  test(`new keys of the ${owner}'s state get their defaults, and deleted keys stay deleted`, async (t) => {
    const release = (state) => (owner === "actor" ? { actor: { state } } : { state });
    const first = release(() => ({ count: 0, draft: "", nested: { a: 1 } }));
    const second = release(() => ({ count: 0, draft: "", nested: { a: 1, b: 2 }, list: [], note: "" }));
    const { member, deploy } = await startRig(t, first);
    const client = await member();
    async function use(change = () => {}) {
      let seen;
      await client.run((conn) => {
        const { state } = owner === "actor" ? conn.actor : conn;
        change(state);
        seen = structuredClone(state);
      });
      return seen;
    }
    await use((state) => [state.count++, delete state.draft]);
    await deploy(second);
    assert.deepEqual(await use(), { count: 1, nested: { a: 1 }, list: [], note: "" });
    await use((state) => [state.list.push(1), delete state.note]);
    await deploy(first);
    await use((state) => state.count++);
    await deploy(second);
    assert.deepEqual(await use(), { count: 2, nested: { a: 1 }, list: [1] });
    await use((state) => Object.assign(state, { draft: undefined }));
    assert.deepEqual(await use(), { count: 2, nested: { a: 1 }, list: [1], draft: undefined });
  });

  test(`a ${owner} that had no state gets the whole of a new one`, async (t) => {
    const release = (state) => (owner === "actor" ? { actor: { state } } : { state });
    const { member, deploy } = await startRig(t, release(undefined));
    const client = await member();
    await deploy(release(() => ({ count: 5 })));
    await client.run((conn) => conn.send(String(count(owner === "actor" ? conn.actor : conn))));
    assert.deepEqual(await client.replies(), ["6"]);
  });
}

test("migrate runs once, from the stored version, before defaults, and never for a new actor", async (t) => {
  const { call, deploy, actor } = await startRig(t, { actor: { state: () => ({ km: 0 }) } }, { allowErrors: true });
  await call((own) => Object.assign(own.state, { km: 2 }));
  const migrate = t.mock.fn(({ km }) => ({ metres: 1000 * km }));
  await deploy({ actor: { state: () => ({ metres: 0, trips: 0 }), stateVersion: 2, migrate } });
  await call(() => {});
  assert.equal((await actor.inspect()).stateVersion, 0);
  for (const _ of "12") assert.deepEqual(await call(read), { metres: 2000, trips: 0 });
  assert.deepEqual(await call(read, "b"), { metres: 0, trips: 0 });
  assert.deepEqual(
    migrate.mock.calls.map((each) => each.arguments),
    [[{ km: 2 }, 0]],
  );

  const inPlace = (state, from) => void Object.assign(state, { metres: state.metres + from });
  await deploy({ actor: { state: () => ({ metres: 0 }), stateVersion: 3, migrate: inPlace } });
  await assert.rejects(
    call((own) => [read(own), fail("final")]),
    /final/,
  );
  assert.deepEqual(await call(read), { metres: 2002, trips: 0 });
});

test("code that loads a newer stateVersion fails retryably, and changes nothing", async (t) => {
  const newer = { actor: { stateVersion: 1, onTimer: count }, retry: undefined };
  const { server, post, member, deploy, advance, actor } = await startRig(t, newer, { allowErrors: true });
  const client = await member();
  await post((own) => [count(own), own.setTimer("t", 1000)]);
  await deploy({ actor: { onTimer: count }, retry: undefined });
  await post(count);
  await client.run((conn) => count(conn.actor));
  await advance(10_000);
  assert.deepEqual(new Set(server.failures.map(({ error }) => error.code)), new Set(["HS_BAD_STATE"]));
  const held = await actor.inspect();
  assert.deepEqual([held.state, held.stateVersion, held.retrying.length], [{ count: 1 }, 1, 3]);
  await deploy(newer);
  await advance(5000);
  assert.deepEqual((await actor.inspect()).state, { count: 4 });
});
