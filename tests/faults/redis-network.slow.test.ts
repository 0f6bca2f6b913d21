import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { RedisBroker } from "@halfsync/broker-redis";
import { encodeAddressed, inputQueue, packRemoteEffects } from "@halfsync/wire";
import { needs } from "../harness/needs.ts";
import { SILENT_LOG } from "../harness/silent-log.ts";
import { until } from "../harness/until.ts";
import {
  assertAnswered,
  crowd,
  deploy,
  exchange,
  greeted,
  keepBusy,
  ownProxy,
  ownRedis,
  RUNNERS,
  reaches,
} from "./setup.ts";

describe("the network to Redis", { ...needs("redis-server"), concurrency: 4 }, () => {
  test("an outage longer than a gateway's lease ends no gateway, even if a follower slept through it", async (t) => {
    const redis = await ownRedis(t);
    const proxy = await ownProxy(t, redis);
    const deployment = await deploy(t, ["lf", "lf"], { redis });
    const client = await greeted(deployment, await deployment.add("gateway", { REDIS_URL: proxy.url }));

    const restore = proxy.silence();
    redis.child.signal("SIGSTOP");
    await sleep(9000);
    redis.child.signal("SIGCONT");
    // The members get a head start, in which one of them looks for expired leases.
    await sleep(2000);
    restore();
    await exchange(client);
  });

  for (const [mode, runner] of RUNNERS) {
    test(`${mode}: work resumes when every connection goes silent with no reset`, async (t) => {
      const redis = await ownRedis(t);
      const proxy = await ownProxy(t, redis);
      const deployment = await deploy(t, ["gateway", runner], { redis, env: { REDIS_URL: proxy.url } });
      const stop = keepBusy([await greeted(deployment), await greeted(deployment)]);
      // Only the open connections stay silent. New ones are let through at once.
      proxy.silence()();
      await deployment.gateway.logged(/Redis is away/);
      t.diagnostic(`longest wait: ${await stop()} ms`);
    });

    test(`${mode}: with Redis far away, a backlog is answered once and in order, though a worker is killed`, async (t) => {
      const redis = await ownRedis(t);
      const { url } = await ownProxy(t, redis, { roundTripMs: () => 20 });
      const deployment = await deploy(t, ["gateway"], { redis });
      const [killed] = await Promise.all([1, 2].map(() => deployment.add(runner, { REDIS_URL: url })));
      const clients = await crowd(deployment, 40);
      const lines = Array.from({ length: 50 }, () => "compute 1");
      for (const client of clients) for (const line of lines) client.send(line);
      await reaches(killed, "halfsync_frames_handled_total", 200);
      killed.signal("SIGKILL");
      await Promise.all(clients.map((client) => assertAnswered(client, ...lines)));
    });

    test(`${mode}: a 1 MB frame, and a reply as large, cross a network of 2 Mbit/s`, async (t) => {
      const redis = await ownRedis(t);
      const deployment = await deploy(t, [], { redis });
      for (const role of ["gateway", runner]) {
        const { url } = await ownProxy(t, redis, { bytesPerSecond: 250_000 });
        await deployment.add(role, { REDIS_URL: url });
      }
      const client = await greeted(deployment);
      await exchange(client, "x".repeat(1e6));
      assert.equal((await client.ask("large 1000000")).length, 1e6);
    });
  }

  test("a commit that arrives late, after its resend and the next commit, is not applied again", async (t) => {
    const redis = await ownRedis(t);
    const proxy = await ownProxy(t, redis);
    const [direct, proxied] = [redis, proxy].map(({ url }) => new RedisBroker(url, "test", SILENT_LOG));
    t.after(() => [direct, proxied].map((broker) => broker.close()));
    const seen = [];
    const port = direct.gateway({ onEntry: (entry) => seen.push(String(entry)), onAudit() {} });
    await port.enqueue([{ number: 1, protocol: "p", blob: encodeAddressed([]) }]);
    const poller = proxied.poller();
    const job = await until("the job", async () => proxied.isConnected && (await poller.take([inputQueue("p")]))[0]);
    const nothing = { progress: [], answers: [], parked: [], remote: packRemoteEffects([], []) };
    const commit = (text) =>
      job.commit({
        ...nothing,
        batch: 1,
        homes: [{ gateway: port.id, entries: [Buffer.from(text)], records: [], stateBytes: 0 }],
      });

    const { promise: released, resolve: release } = Promise.withResolvers();
    const late = proxy.straggle(50, () => released);
    const applied = [await commit("first"), await commit("second")];
    release();
    await late;
    applied.push(await commit("third"));
    // On a machine so busy that the lease ran out, the later commits are refused, which repeats nothing either.
    const expected = ["first", "second", "third"].filter((_, at) => applied[at]);
    await until("the entries", () => seen.length >= expected.length);
    assert.deepEqual(seen, expected);
  });
});
