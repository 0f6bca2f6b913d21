import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { openRedis } from "@halfsync/client/redis";
import { within } from "@halfsync/host/clock";
import { keyOf } from "../harness/keys.ts";
import { needs } from "../harness/needs.ts";
import { NO_SYNC_DELAY } from "../harness/redis-server.ts";
import { Halfsync } from "../harness/role.ts";
import { untilStatus } from "../harness/status.ts";
import { until } from "../harness/until.ts";
import { deployCounting, untilInStep } from "./counting.ts";
import { APP, assertRefused, assertServes, callRedis, deploy, ownProxy, ownRedis, timed } from "./setup.ts";

const NO_FILE = ["--appendonly", "no"];
/** Far longer than an answer takes, and far shorter than the wait for a replica. */
const HELD_MS = 1000;

async function replicaOf(t, { port }, args = []) {
  const replica = await ownRedis(t, ["--replicaof", "127.0.0.1", port, ...args]);
  await replica.untilSynced();
  return replica;
}

const untilFindings = (deployment, codes) =>
  untilStatus(deployment, `[${codes}]`, ({ findings }) => String(findings.map(({ code }) => code)) === String(codes));

/** Checks that none of these calls ends while the replica is frozen, and that all do once it runs again. */
async function assertHeld(replica, calls) {
  replica.child.signal("SIGSTOP");
  const begun = Object.entries(calls).map(([name, call]) => call().then(() => name));
  const first = Promise.race(begun);
  assert.equal((await within(HELD_MS, first)) && (await first), false);
  replica.child.signal("SIGCONT");
  await Promise.all(begun);
}

describe("the output gate", { ...needs("redis-server"), concurrency: 2 }, () => {
  test("holds replies, posts, receipts, reads and a gateway's exit until both replicas have them", async (t) => {
    const primary = await ownRedis(t, NO_SYNC_DELAY);
    const [replica] = await Promise.all([replicaOf(t, primary), replicaOf(t, primary)]);
    const { deployment, countOnce, newClient } = await deployCounting(t, primary.url);
    await untilInStep(deployment, 2);
    const broker = openRedis({ redisUrl: primary.url, prefix: deployment.env.HALFSYNC_PREFIX });
    t.after(() => broker.close());
    await assertHeld(replica, {
      reply: countOnce,
      post: () => newClient().to({ actor: "other" }).post("add"),
      receipt: () => newClient().to({ user: "nobody" }).send("hello", { wait: true }),
      inspect: () => newClient().to({ actor: "device" }).inspect(),
      parked: () => broker.retryUntilDeadline(() => broker.parked.list()),
    });
    const idle = await deployment.add("gateway");
    await assertHeld(replica, { exit: () => idle.stop() });
    assert.equal(await idle.exited, 0);
  });

  test("goes on waiting for a replica that is steadily further behind than one WAIT", async (t) => {
    let lagMs = 0;
    const primary = await ownRedis(t, NO_SYNC_DELAY);
    await replicaOf(t, await ownProxy(t, primary, { roundTripMs: () => lagMs }));
    const { deployment, countOnce } = await deployCounting(t, primary.url);
    lagMs = 400;
    for (let count = 0; count < 5; count++) assert.ok((await timed(countOnce)) >= lagMs - 5);
    await untilFindings(deployment, []);
    assert.doesNotMatch(deployment.gateway.output, /going on without it/);
  });

  const ABSENCES = {
    dies: [({ child }) => child.kill(), (replica) => replica.start()],
    freezes: [({ child }) => child.signal("SIGSTOP"), ({ child }) => child.signal("SIGCONT")],
  };
  for (const [what, [leave, comeBack]] of Object.entries(ABSENCES)) {
    test(`goes on without a replica that ${what}, with a finding, and waits for it again once it is back`, async (t) => {
      const primary = await ownRedis(t, NO_SYNC_DELAY);
      const replica = await replicaOf(t, primary);
      const { deployment, countOnce, newClient } = await deployCounting(t, primary.url);
      await untilFindings(deployment, []);
      await leave(replica);
      const waitedMs = await timed(countOnce);
      t.diagnostic(`answered after ${waitedMs} ms`);
      assert.ok(waitedMs > 3000);
      await deployment.gateway.logged(/going on without it/);
      await untilFindings(deployment, ["replica-missing"]);
      assert.ok((await timed(() => newClient().to({ actor: "other" }).post("add"))) < 3000);

      await comeBack(replica);
      await untilFindings(deployment, []);
      const roster = async () => JSON.parse(await callRedis(primary, "GET", keyOf(deployment, "replicas")));
      await until("the gateway to see it", async () => (await roster()).inStep === 1);
      await assertHeld(replica, { reply: countOnce });
    });
  }

  test("lets output pass while Redis is full, and reads while it refuses writes", async (t) => {
    const primary = await ownRedis(t, NO_SYNC_DELAY);
    await replicaOf(t, primary);
    const { deployment, newClient } = await deployCounting(t, primary.url);
    await callRedis(primary, "CONFIG", "SET", "maxmemory", 1);
    await callRedis(primary, "DEL", keyOf(deployment, "replicas"));
    assert.equal((await newClient().connections()).length, 1);
    await callRedis(primary, "CONFIG", "SET", "maxmemory", 0, "min-replicas-to-write", 2);
    assert.deepEqual((await newClient().to({ actor: "device" }).inspect()).state, { count: 1 });
    assert.doesNotMatch(deployment.gateway.output, /going on without it/);
  });

  test("with no replica, calls no WAIT and stores nothing", async (t) => {
    const redis = await ownRedis(t);
    const { deployment, newClient } = await deployCounting(t, redis.url);
    assert.equal(await newClient().to({ actor: "other" }).post("add", { wait: true }), 1);
    await untilFindings(deployment, []);
    assert.doesNotMatch(await callRedis(redis, "INFO", "commandstats"), /cmdstat_wait:/);
    assert.equal(await callRedis(redis, "EXISTS", keyOf(deployment, "replicas")), 0);
  });

  const WITHOUT_WAIT = {
    denied: "--user default on nopass ~* &* +@all -wait".split(" "),
    missing: ["--rename-command", "WAIT", ""],
  };
  for (const [what, args] of Object.entries(WITHOUT_WAIT)) {
    test(`where WAIT is ${what}, says so at the start and in the status, and serves`, async (t) => {
      const primary = await ownRedis(t, [...NO_SYNC_DELAY, ...args]);
      await replicaOf(t, primary);
      const { deployment, newClient } = await deployCounting(t, primary.url);
      assert.equal(await newClient().to({ actor: "other" }).post("add", { wait: true }), 1);
      assert.match(deployment.gateway.output, /"finding":"wait-denied".*Add \+wait/);
      await untilFindings(deployment, ["wait-denied"]);
    });
  }
});

describe("a set-up that loses everything", { ...needs("redis-server"), concurrency: 2 }, () => {
  test("a Redis with no append-only file and no replica needs durable=false, with any role but start", async (t) => {
    const redis = await ownRedis(t, NO_FILE);
    await assertRefused(t, redis, /appendonly yes.*\?durable=false.*HS_REDIS_UNSAFE/);
    const refused = await deploy(t, [], { redis });
    // The first gateway must not leave behind what makes the second take the deployment for an existing one.
    for (const _ of ["once", "again"]) assert.equal(await refused.spawn("gateway").exited, 1);

    const waived = await deploy(t, ["gateway", "lf"], { redis: { url: `${redis.url}?durable=false` } });
    await assertServes(waived);
    await untilFindings(waived, []);
    await untilFindings(await deploy(t, ["start"], { redis }), ["redis-not-durable"]);
  });

  test("a deployment that rests on its replica still starts while that is away, with findings", async (t) => {
    const redis = await ownRedis(t, [...NO_FILE, ...NO_SYNC_DELAY]);
    const replica = await replicaOf(t, redis, NO_FILE);
    const deployment = await deploy(t, ["gateway", "lf"], { redis });
    await assertServes(deployment);
    await untilFindings(deployment, []);
    await Promise.all(deployment.processes.map((process) => process.stop()));
    await replica.child.kill();
    await Promise.all([deployment.add("gateway"), deployment.add("lf")]);
    await assertServes(deployment);
    await untilFindings(deployment, ["redis-not-durable", "replica-missing"]);
  });

  test("in production, start needs REDIS_URL or --in-memory, and not both", async (t) => {
    const start = (flags, env) => {
      const process = new Halfsync(["start", APP.pathname, ...flags], { NODE_ENV: "production", ...env });
      t.after(() => process.kill());
      return process;
    };
    const neither = start([]);
    assert.equal(await neither.exited, 1);
    assert.match(neither.output, /Set REDIS_URL.*--in-memory.*HS_BAD_SETTING/);
    const both = start(["--in-memory"], { REDIS_URL: (await ownRedis(t)).url });
    assert.equal(await both.exited, 1);
    assert.match(both.output, /Leave one of them out/);
    await start(["--in-memory"]).ready();
  });
});
