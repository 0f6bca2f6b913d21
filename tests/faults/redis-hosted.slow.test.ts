import assert from "node:assert/strict";
import { mkdirSync, rmdirSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { RedisBroker } from "@halfsync/broker-redis";
import { Child, freePort } from "../harness/child.ts";
import { scratchFolder } from "../harness/folders.ts";
import { makeHostCertificate, startCluster } from "../harness/hosted-redis.ts";
import { needs } from "../harness/needs.ts";
import { SILENT_LOG } from "../harness/silent-log.ts";
import { until } from "../harness/until.ts";
import { assertAnswered, assertServes, callRedis, deploy, ownRedis } from "./setup.ts";

/** Opens a broker as a process does, and uses it once it has passed the check at the start. */
async function withBroker(url, use = (broker) => broker.status(), prefix = "halfsync") {
  const broker = new RedisBroker(url, prefix, SILENT_LOG);
  try {
    await until("Redis is connected", () => Promise.race([broker.refusal, broker.isConnected]));
    return await use(broker);
  } finally {
    broker.close();
  }
}

describe("Redis as it is hosted", { ...needs("redis-server", "openssl"), concurrency: 2 }, () => {
  test("a cluster with TLS behind one name, which denies CONFIG, CLIENT, MEMORY, DEBUG and SCRIPT", async (t) => {
    const redis = await startCluster();
    t.after(() => redis.stop());
    // These prefixes have their slots on all three nodes. Listing is not retried, so it fails on a wrong node.
    for (let start = 0; start < 20; start++) await withBroker(redis.url, (broker) => broker.parked.list(), `p${start}`);

    const client = await assertServes(await deploy(t, ["start"], { redis }));
    const lines = Array.from({ length: 50_000 }, () => "x".repeat(30));
    client.send(lines);
    await assertAnswered(client, ...lines);

    const byAddress = redis.url.replace("localhost", "127.0.0.1");
    await assert.rejects(withBroker(byAddress), /altnames.*servername=/);
    await withBroker(`${byAddress}&servername=localhost`);
    await assert.rejects(withBroker(redis.url.replace("secret", "wrong")), /WRONGPASS/);
  });

  test("Sentinel with TLS, which gives the primary's address though the certificate has only a name", async (t) => {
    const { ca, args, remove } = makeHostCertificate();
    t.after(remove);
    const [primary, port] = [await freePort(), await freePort()];
    await ownRedis(t, ["--tls-port", primary, ...args]);
    const folder = scratchFolder(t, { "sentinel.conf": `sentinel monitor main 127.0.0.1 ${primary} 1` });
    const settings = `--sentinel --port 0 --bind 127.0.0.1 --tls-port ${port} --tls-replication yes`.split(" ");
    const sentinel = new Child("redis-server", [join(folder, "sentinel.conf"), ...settings, ...args]);
    t.after(() => sentinel.kill());
    await sentinel.until("it watches the primary", () => /\+monitor/.test(sentinel.output));
    assert.deepEqual((await withBroker(`rediss+sentinel://localhost:${port}/main?ca=${ca}`)).members, []);
  });

  for (const program of ["redis-server", "redis-server-7", "valkey-server"]) {
    test(`${program}: each command that is denied or missing is named at the start`, needs(program), async (t) => {
      const user = "--user app on >secret ~* +@all -hstrlen -xadd -time -blpop -bzpopmin -xread -xdel -evalsha".split(
        " ",
      );
      const redis = await ownRedis(t, [...user, "--rename-command", "HRANDFIELD", ""], program);
      await assert.rejects(withBroker(redis.url.replace("//", "//app:secret@")), {
        code: "HS_REDIS_UNSAFE",
        message: /lacks or denies BLPOP, BZPOPMIN, EVALSHA, HRANDFIELD, HSTRLEN, TIME, XADD, XDEL, XREAD\./,
      });
      assert.equal(await callRedis(redis, "DBSIZE"), 0);
    });

    test(`${program}: a Redis that denies or lacks INFO is refused by that name`, needs(program), async (t) => {
      const refusal = { code: "HS_REDIS_UNSAFE", message: /must allow INFO/ };
      const denying = await ownRedis(t, "--user app on >secret ~* +@all -info".split(" "), program);
      await assert.rejects(withBroker(denying.url.replace("//", "//app:secret@")), refusal);
      await assert.rejects(withBroker((await ownRedis(t, ["--rename-command", "INFO", ""], program)).url), refusal);
    });

    test(`${program}: a disk that fails is named, and the status can still be read`, needs(program), async (t) => {
      const redis = await ownRedis(t, [], program);
      const obstacle = join(redis.directory, "dump.rdb");
      await withBroker(redis.url, async (broker) => {
        mkdirSync(obstacle);
        await callRedis(redis, "CONFIG", "SET", "save", "3600 1");
        await callRedis(redis, "BGSAVE");
        await until("the refusal", () => broker.announce(undefined).then(() => !broker.isConnected));
        assert.match((await broker.status()).writeRefusal.problem, /MISCONF/);
        rmdirSync(obstacle);
        await callRedis(redis, "SAVE");
        await until("writes", () => broker.isConnected);
      });
    });
  }
});
