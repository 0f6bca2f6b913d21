import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { actorQueue, decodeActorRecord, encodeActorRecord } from "@halfsync/wire";
import { range } from "../behaviour/suite.ts";
import { busyKeys, keyOf, storedSessions } from "../harness/keys.ts";
import { withRedis } from "../harness/redis.ts";
import { until } from "../harness/until.ts";
import { ActorDriver, newName } from "./driver.ts";

const HOUR_MS = 3_600_000;
const startFor = (t, options) => new ActorDriver().startFor(t, options);
const redisOf = ({ deployment }, use) => withRedis(deployment.redis.url, use);

describe("actors from outside", () => {
  const driver = new ActorDriver();
  before(() => driver.start());
  after(() => driver.stop());

  test("posts keep their order, and one that waits gets the result, or an error if it was parked", async () => {
    const actor = driver.outside.to({ actor: newName() });
    for (const at of range(500)) void actor.post(`log ${at}`);
    assert.equal(await actor.post("show", { wait: true }), `log ${range(500)}`);
    await assert.rejects(actor.post("add 7; reject", { wait: true }), { code: "HS_CALLBACK_FAILED" });
    assert.equal(await actor.post("add 1; count", { wait: true }), "count 1");
    assert.equal((await driver.deployment.command("parked", "replay", "--all")).status, 0);
    await until("the replay", async () => (await actor.inspect()).state.count === 8);
  });

  test("a replayed frame sees the actor's current state, and changes it", async () => {
    const name = newName();
    const member = await driver.member(name);
    member.send("reject; log a", "log b");
    await driver.noted({ event: "close", conn: member.id, reason: "error" });
    const reader = await driver.member(name);
    assert.equal((await driver.deployment.command("parked", "replay", "--all")).status, 0);
    await driver.askUntil(reader, "show", "log close:error,a,b");
    assert.equal(await reader.ask("who"), `who ${reader.id}`);
  });

  test("an offline actor shows its state, timers and mailbox, and leaves nothing once it is deleted", async () => {
    const name = `{x}:${newName()} ü`;
    const actor = driver.outside.to({ actor: name });
    await actor.deliver("one", { id: "1", ttlMs: Infinity });
    await actor.deliver("two", { id: "2", ttlMs: 60_000 });
    await actor.cancel("2");
    await actor.post("add 3; timer later 60000", { wait: true });
    await until("the outcome", async () => (await actor.inspect()).state.log.length === 1);
    assert.partialDeepStrictEqual(await actor.inspect(), {
      state: { count: 3, log: ["2:cancelled:0"] },
      timers: [{ name: "later" }],
      deliveries: 1,
      mailbox: [{ id: "1", encoded: "one", expiresAt: Infinity, timesSent: 0 }],
    });
    assert.ok((await driver.outside.actors()).includes(name));
    await actor.delete();
    await until("onSettled", async () => (await actor.inspect())?.state?.log[0] === "1:cancelled:0");
    await actor.delete();
    await until(
      "no trace",
      async () => !(await actor.inspect()) && !(await busyKeys(driver.deployment)).join().includes(name),
    );
  });

  test("send, connections and close reach those attached, and a callback that holds an actor may not wait for a post", async () => {
    const name = newName();
    const member = await driver.member(name);
    assert.deepEqual(await driver.outside.to({ actor: name }).send("hello", { wait: true }), {
      written: [member.id],
      failed: [],
    });
    assert.partialDeepStrictEqual(await driver.outside.connections({ actor: name }), [{ id: member.id, actor: name }]);
    member.send(`wait-for-post ${newName()}`);
    assert.deepEqual(await member.take(2), ["hello", "HS_ASK_SELF"]);
    await driver.outside.to({ actor: name }).close();
    await member.closed;
  });

  test("a full mailbox refuses callers and pauses the connection that fills it, and nothing accepted is lost", async () => {
    await redisOf(driver, (client) => client.config("SET", "maxmemory", 2 ** 26));
    const name = newName();
    const [actor, filler] = [driver.outside.to({ actor: name }), await driver.client()];
    filler.send(range(20).map(() => `fill ${name}`));
    await until("the mailbox to fill", async () => (await actor.inspect())?.deliveries >= 16);
    await until("a refusal", () =>
      actor.deliver("x", { id: "x", ttlMs: 1 }).then(
        () => false,
        ({ code }) => code === "HS_FULL",
      ),
    );
    await until("a frame to wait for room", () => {
      filler.send(`fill ${name}`, "ping");
      return driver.deployment.logs.some(({ msg }) => msg === "an event waits for room");
    });
    assert.equal(await actor.post("count", { wait: true }), "count 0");
    const reader = await driver.member("done");
    filler.send("tell done say over");
    await until("the filler to get through", async () => {
      await actor.delete();
      return reader.lines.includes("over");
    });
  });
});

test("a stopping gateway's frames are handled under the actor, though no worker had yet seen the login", async (t) => {
  const [driver, name] = [await startFor(t, { workers: 0, env: { HALFSYNC_SHUTDOWN_MS: "2000" } }), newName()];
  const { deployment } = driver;
  const client = await deployment.connect("room");
  client.send(
    `login ${name}`,
    range(50).map((at) => `log ${at}`),
  );
  await until("the frames", async () => (await deployment.metric("halfsync_frames_received_total")) === 51);
  await deployment.gateway.stop();
  await deployment.add("worker");
  const actor = driver.outside.to({ actor: name });
  await until("the close", async () => (await actor.inspect())?.state?.log.length === 51);
  assert.deepEqual((await actor.inspect()).state.log, [...range(50).map(String), "close:shutdown"]);

  await actor.delete();
  let keys;
  await until(
    () => `no keys, not ${keys}`,
    async () => {
      keys = (await busyKeys(deployment)).filter((key) => !key.startsWith("client:"));
      return keys.length === 0;
    },
  );
  const usage = await redisOf(driver, (redis) => redis.hvals(keyOf(deployment, "usage")));
  assert.deepEqual(
    usage.filter((bytes) => bytes !== "0"),
    [],
  );
});

test("a close that Redis has lost is run again, so its connection blocks no later login", async (t) => {
  const [driver, name] = [await startFor(t, { workers: 1 }), newName()];
  const lost = await driver.member(name, { exclusive: true });
  // A replica that lags has these keys as they are now.
  const saved = await redisOf(driver, async (client) => {
    const keys = [
      ...(await client.keys("*:window")),
      ...(await client.keys("*:sessions")),
      ...(await client.keys("*:room:members")),
      ...(await client.keys("*:room:records")),
    ];
    return Promise.all(keys.map(async (key) => [key, await client.dumpBuffer(key)]));
  });
  lost.destroy();
  await until("the close", async () => (await storedSessions(driver.deployment)) === 0);
  // A later reply shows that the gateway has seen the close committed.
  const next = await driver.client();
  await redisOf(driver, async (client) => {
    for (const [key, dump] of saved) await client.restore(key, 0, dump, "REPLACE");
    await client.client("KILL", "TYPE", "normal");
  });
  assert.equal(await next.ask(`login ${name}`), "attached 0 close:client");
});

test("when Redis comes back empty, silent connections attach again", async (t) => {
  const [driver, name] = [await startFor(t, { workers: 1 }), newName()];
  const [first, second] = [await driver.member(name), await driver.member(name)];
  assert.equal(await first.ask("add 1; count"), "count 1");
  await redisOf(driver, (client) => client.flushall());
  assert.deepEqual([await first.next(), await second.next()], ["attached 0", "attached 0"]);
  assert.equal(await first.ask("who"), `who ${first.id},${second.id}`);
});

test("an actor's retry is not put off by a step back of Redis's clock", async (t) => {
  const [driver, name] = [await startFor(t, { workers: 1 }), newName()];
  const { deployment } = driver;
  const [records, wakes] = ["records", "wakes"].map((part) => keyOf(deployment, `actors:room:${part}`));
  const sweep = keyOf(deployment, `sweep:${actorQueue("room")}`);
  const failing = async () => (await driver.outside.to({ actor: name }).inspect())?.retrying[0];
  await driver.outside.to({ actor: name }).post("needs never");
  await until("a retry", failing);
  await until("a sweep", () => redisOf(driver, (client) => client.exists(sweep)));
  await deployment.workers[0].stop();
  // The step leaves every stored time an hour ahead.
  await redisOf(driver, async (client) => {
    const record = decodeActorRecord(await client.hgetBuffer(records, name));
    for (const retry of record.held.values()) retry.at += HOUR_MS;
    record.wakeAt += HOUR_MS;
    const place = JSON.parse(await client.get(sweep));
    await client.hset(records, name, encodeActorRecord(record));
    await client.zadd(wakes, record.wakeAt, name);
    await client.set(sweep, JSON.stringify({ ...place, at: place.at + HOUR_MS }));
  });
  const { attempts } = await failing();
  await deployment.add("worker");
  await until("two more attempts", async () => (await failing())?.attempts > attempts + 1);
});
