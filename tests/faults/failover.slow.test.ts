import assert from "node:assert/strict";
import { join } from "node:path";
import { describe, test } from "node:test";
import { Child, freePort } from "../harness/child.ts";
import { scratchFolder } from "../harness/folders.ts";
import { needs } from "../harness/needs.ts";
import { withRedis } from "../harness/redis.ts";
import { until } from "../harness/until.ts";
import { assertRefused, assertServes, callRedis, deploy, exchange, ownRedis, timed } from "./setup.ts";

const isSynced = async (replica) => /master_link_status:up/.test(await callRedis(replica, "INFO", "replication"));
const NO_SYNC_DELAY = ["--repl-diskless-sync-delay", "0"];

async function startSentinel(t, primary) {
  const port = await freePort();
  const settings = [
    `port ${port}`,
    "bind 127.0.0.1",
    "requirepass watchword",
    `sentinel monitor main 127.0.0.1 ${primary.port} 1`,
    "sentinel down-after-milliseconds main 2000",
    "sentinel failover-timeout main 3000",
  ];
  const folder = scratchFolder(t, { "sentinel.conf": settings.join("\n") });
  const child = new Child("redis-server", [join(folder, "sentinel.conf"), "--sentinel"]);
  t.after(() => child.kill());
  await child.until("it knows the replica", () => /\+slave/.test(child.output));
  return { port, url: `redis://:watchword@127.0.0.1:${port}` };
}

async function startNode(t) {
  const bus = await freePort();
  return Object.assign(await ownRedis(t, ["--cluster-enabled", "yes", "--cluster-port", bus, ...NO_SYNC_DELAY]), {
    bus,
  });
}

describe("a failover drops no connection", { ...needs("redis-server"), concurrency: 2 }, () => {
  test("by Sentinel, after the primary is killed", async (t) => {
    const primary = await ownRedis(t, NO_SYNC_DELAY);
    const replica = await ownRedis(t, ["--replicaof", "127.0.0.1", primary.port]);
    await until("the replica", () => isSynced(replica));
    const sentinel = await startSentinel(t, primary);
    await assertRefused(t, sentinel, /redis\+sentinel:/);

    // The first address is the primary's, so it is no sentinel, and after the kill it does not answer at all.
    const url = `redis+sentinel://127.0.0.1:${primary.port},127.0.0.1:${sentinel.port}/main?sentinelPassword=watchword`;
    const deployment = await deploy(t, ["gateway", "lf"], { redis: { url } });
    const client = await assertServes(deployment);
    // Replication is asynchronous, and a commit that the replica lacked would be repeated.
    await withRedis(primary.url, async (redis) => {
      await redis.set("mark", 1);
      assert.equal(await redis.wait(1, 30_000), 1);
    });
    await primary.child.kill();
    t.diagnostic(`answered ${await timed(() => exchange(client))} ms after the kill`);
    assert.match(await callRedis(replica, "INFO", "replication"), /role:master/);
    await assertServes(deployment);
  });

  test("in a cluster, reached through a node that does not have the slot", async (t) => {
    const nodes = await Promise.all([startNode(t), startNode(t), startNode(t)]);
    const [seed, owner, replica] = nodes;
    const env = { HALFSYNC_PREFIX: "halfsync" };
    const slot = await callRedis(seed, "CLUSTER", "KEYSLOT", "{halfsync}");
    await callRedis(owner, "CLUSTER", "ADDSLOTS", slot);
    await callRedis(seed, "CLUSTER", "ADDSLOTSRANGE", 0, slot - 1, slot + 1, 16383);
    for (const node of [seed, replica]) await callRedis(node, "CLUSTER", "MEET", "127.0.0.1", owner.port, owner.bus);
    const ownerId = await callRedis(owner, "CLUSTER", "MYID");
    await until("a replica", () => callRedis(replica, "CLUSTER", "REPLICATE", ownerId).catch(() => false));
    for (const node of nodes)
      await until("the cluster", async () => /state:ok/.test(await callRedis(node, "CLUSTER", "INFO")));
    await until("the replica", () => isSynced(replica));
    await assertRefused(t, replica, /redis\+cluster:/);

    const redis = { url: `redis+cluster://127.0.0.1:${seed.port}` };
    const deployment = await deploy(t, ["gateway", "lf"], { redis, env });
    const client = await assertServes(deployment);
    await callRedis(replica, "CLUSTER", "FAILOVER");
    await until("the failover", async () => /role:slave/.test(await callRedis(owner, "INFO", "replication")));
    t.diagnostic(`answered ${await timed(() => exchange(client))} ms after the failover`);
    await assertServes(deployment);
  });
});
