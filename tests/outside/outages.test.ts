import assert from "node:assert/strict";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { after, before, test } from "node:test";
import { Deployment } from "../harness/deployment.ts";
import { RedisServer, withRedis } from "../harness/redis.ts";
import { APP, clientOf, device } from "./devices.ts";

let redis;
let deployment;
before(async () => {
  redis = await RedisServer.start();
  deployment = await Deployment.start(APP, { mode: "lf", workers: 1, redis });
});
after(async () => {
  await deployment?.stop();
  await redis.stop();
});

test("a send whose reply from Redis was lost is repeated, and delivered once", async (t) => {
  let copies = 0;
  const relay = createServer((near) => {
    const far = connect(redis.port, "127.0.0.1").on("error", () => {});
    let losesReply = false;
    near.on("error", () => {}).on("close", () => far.destroy());
    near.on("data", (bytes) => {
      if (bytes.includes("only once")) losesReply = ++copies === 1;
      far.write(bytes);
    });
    far.on("data", (bytes) => (losesReply ? near.destroy() : near.write(bytes)));
  }).listen(0, "127.0.0.1");
  await once(relay, "listening");
  const client = clientOf(deployment, { redisUrl: `redis://127.0.0.1:${relay.address().port}` });
  t.after(() => client.close().then(() => relay.close()));

  const ada = await device(deployment);
  const { id } = ada;
  const to = client.to({ connection: id });
  assert.deepEqual(await to.send("only once", { wait: true }), { written: [id], failed: [] });
  await to.send("next");
  await to.close();
  assert.deepEqual([await ada.rest(), copies], [["only once", "next"], 2]);
});

test("a full Redis refuses messages, but an operator can still list and kick", async () => {
  const ada = await device(deployment, "bind ada");
  const client = clientOf(deployment);
  const limit = (bytes) => withRedis(redis.url, (admin) => admin.config("SET", "maxmemory", bytes));
  await limit(1);
  const [, listed] = await Promise.all([
    assert.rejects(client.to({ user: "ada" }).send("x"), { code: "HS_REDIS_UNAVAILABLE", message: /Redis is full/ }),
    client.connections({ user: "ada" }),
  ]);
  assert.equal(listed[0].id, ada.id);
  assert.equal((await deployment.command("kick", "--user", "ada")).status, 0);
  await limit(0);
  assert.deepEqual(await ada.rest(), []);
});

test("while Redis is away calls reject, are never delivered later, and the same client works once it is back", async () => {
  const bob = await device(deployment, "bind bob");
  const client = clientOf(deployment);
  const to = client.to({ user: "bob" });
  await to.send("before", { wait: true });
  await redis.child.stop();
  const calls = [to.send("lost"), to.send("lost", { key: "k" }), to.ask("lost", { token: "t" }), client.connections()];
  await Promise.all(calls.map((call) => assert.rejects(call, { code: "HS_REDIS_UNAVAILABLE" })));
  await redis.start();
  await to.send("after");
  assert.deepEqual(await bob.take(2), ["before", "after"]);
});
