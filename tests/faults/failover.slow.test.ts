import assert from "node:assert/strict";
import { join } from "node:path";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Child, freePort } from "../harness/child.ts";
import { scratchFolder } from "../harness/folders.ts";
import { needs } from "../harness/needs.ts";
import { NO_SYNC_DELAY } from "../harness/redis-server.ts";
import { until } from "../harness/until.ts";
import { assertRemembers, deployCounting, untilInStep } from "./counting.ts";
import { assertRefused, assertServes, callRedis, deploy, exchange, ownProxy, ownRedis, timed } from "./setup.ts";

/** For how long the primary takes writes that its replica does not get. */
const LAG_MS = 500;

const untilRole = (server, role) =>
  until(`a ${role}`, async () => (await callRedis(server, "INFO", "replication")).includes(`role:${role}`));

/** A primary, a replica whose link can be made to lag, and a sentinel. */
async function startSentinel(t) {
  const primary = await ownRedis(t, NO_SYNC_DELAY);
  const link = await ownProxy(t, primary);
  const replica = await ownRedis(t, ["--replicaof", "127.0.0.1", link.port]);
  await replica.untilSynced();
  const port = await freePort();
  const settings = [
    `port ${port}`,
    "bind 127.0.0.1",
    "requirepass watchword",
    `sentinel monitor main 127.0.0.1 ${primary.port} 1`,
    "sentinel down-after-milliseconds main 2000",
  ];
  const folder = scratchFolder(t, { "sentinel.conf": settings.join("\n") });
  const child = new Child("redis-server", [join(folder, "sentinel.conf"), "--sentinel"]);
  t.after(() => child.kill());
  await child.until("it knows the replica", () => /\+slave/.test(child.output));
  const url = `redis+sentinel://127.0.0.1:${port}/main?sentinelPassword=watchword`;
  const sentinel = { url: `redis://:watchword@127.0.0.1:${port}` };
  const untilSwitched = () => child.until("the switch", () => /\+switch-master/.test(child.output));
  return { primary, replica, link, sentinel, url, untilSwitched };
}

async function startNode(t) {
  const bus = await freePort();
  return Object.assign(await ownRedis(t, ["--cluster-enabled", "yes", "--cluster-port", bus, ...NO_SYNC_DELAY]), {
    bus,
  });
}

/** A cluster that is reached through a node that does not have the deployment's slot. */
async function startCluster(t) {
  const nodes = await Promise.all([startNode(t), startNode(t), startNode(t)]);
  const [seed, primary, replica] = nodes;
  const slot = await callRedis(seed, "CLUSTER", "KEYSLOT", "{halfsync}");
  await callRedis(primary, "CLUSTER", "ADDSLOTS", slot);
  await callRedis(seed, "CLUSTER", "ADDSLOTSRANGE", 0, slot - 1, slot + 1, 16383);
  for (const node of [seed, replica]) await callRedis(node, "CLUSTER", "MEET", "127.0.0.1", primary.port, primary.bus);
  const primaryId = await callRedis(primary, "CLUSTER", "MYID");
  await until("a replica", () => callRedis(replica, "CLUSTER", "REPLICATE", primaryId).catch(() => false));
  for (const node of nodes)
    await until("the cluster", async () => /state:ok/.test(await callRedis(node, "CLUSTER", "INFO")));
  await replica.untilSynced();
  return { primary, replica, url: `redis+cluster://127.0.0.1:${seed.port}`, env: { HALFSYNC_PREFIX: "halfsync" } };
}

async function deployOn(t, { url, env }) {
  const counting = await deployCounting(t, url, env);
  await untilInStep(counting.deployment, 1);
  return counting;
}

describe("a failover drops no connection", { ...needs("redis-server"), concurrency: 2 }, () => {
  test("by Sentinel, after the primary is killed", async (t) => {
    const { primary, replica, sentinel, url } = await startSentinel(t);
    await assertRefused(t, sentinel, /redis\+sentinel:/);
    // The first address is the primary's, so it is no sentinel, and after the kill it does not answer at all.
    const redis = { url: url.replace("//", `//127.0.0.1:${primary.port},`) };
    const deployment = await deploy(t, ["gateway", "lf"], { redis });
    const client = await assertServes(deployment);
    await primary.child.kill();
    t.diagnostic(`answered ${await timed(() => exchange(client))} ms after the kill`);
    assert.match(await callRedis(replica, "INFO", "replication"), /role:master/);
    await assertServes(deployment);
  });

  test("in a cluster, reached through a node that does not have the slot", async (t) => {
    const { primary, replica, url, env } = await startCluster(t);
    await assertRefused(t, replica, /redis\+cluster:/);
    const deployment = await deploy(t, ["gateway", "lf"], { redis: { url }, env });
    const client = await assertServes(deployment);
    await callRedis(replica, "CLUSTER", "FAILOVER");
    await untilRole(primary, "slave");
    t.diagnostic(`answered ${await timed(() => exchange(client))} ms after the failover`);
    await assertServes(deployment);
  });
});

describe("a failover undoes nothing that was answered", { ...needs("redis-server"), concurrency: 2 }, () => {
  test("by Sentinel, planned, while the old primary still takes writes", async (t) => {
    const redis = await startSentinel(t);
    await assertRemembers(await deployOn(t, redis), async () => {
      await until("the failover", () => callRedis(redis.sentinel, "SENTINEL", "FAILOVER", "main").catch(() => false));
      await redis.untilSwitched();
    });
  });

  test("by Sentinel, after the primary is killed while its replica lags", async (t) => {
    const redis = await startSentinel(t);
    await assertRemembers(await deployOn(t, redis), async () => {
      redis.link.silence();
      await sleep(LAG_MS);
      await redis.primary.child.kill();
      await redis.untilSwitched();
    });
  });

  test("in a cluster, planned", async (t) => {
    const redis = await startCluster(t);
    await assertRemembers(await deployOn(t, redis), async () => {
      await callRedis(redis.replica, "CLUSTER", "FAILOVER");
      await untilRole(redis.primary, "slave");
    });
  });

  test("in a cluster, after the primary is killed while its replica lags", async (t) => {
    const redis = await startCluster(t);
    const { primary, replica } = redis;
    await assertRemembers(await deployOn(t, redis), async () => {
      replica.child.signal("SIGSTOP");
      await sleep(LAG_MS);
      await primary.child.kill();
      // The kill discards what the replica's socket has received meanwhile.
      await replica.restart({ signal: "SIGKILL" });
      await callRedis(replica, "CLUSTER", "FAILOVER", "TAKEOVER");
    });
  });

  test("behind a name that moves to the replica, though the old primary is never told", async (t) => {
    const primary = await ownRedis(t, NO_SYNC_DELAY);
    const replica = await ownRedis(t, ["--replicaof", "127.0.0.1", primary.port]);
    await replica.untilSynced();
    const name = await ownProxy(t, primary);
    const counting = await deployOn(t, name);
    await assertRemembers(counting, async () => {
      await callRedis(replica, "REPLICAOF", "NO", "ONE");
      name.targetPort = replica.port;
      await until("the gateway to move", () => counting.deployment.gateway.output.includes("Redis is away"));
      // A worker has no output of its own to hold, so it stays until its connections break.
      name.cut();
    });
  });
});
