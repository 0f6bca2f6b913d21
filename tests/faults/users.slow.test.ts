import assert from "node:assert/strict";
import { test } from "node:test";
import { keyOf } from "../harness/keys.ts";
import { needs } from "../harness/needs.ts";
import { until } from "../harness/until.ts";
import { assertIdle, callRedis, deploy, exchange, gatewayIdOf, greeted, untilWaiting } from "./setup.ts";

test("a send to a user goes only to the gateways that have that user", needs("redis-server"), async (t) => {
  const deployment = await deploy(t, ["gateway", "gateway", "gateway", "lf"]);
  const call = (command, key, ...args) => callRedis(deployment.redis, command, keyOf(deployment, key), ...args);
  const gateways = deployment.running("gateway");
  const [sender, first, second] = await Promise.all(gateways.map((gateway) => greeted(deployment, gateway)));
  const allListed = () => until("the listing", async () => (await call("SCARD", "gateways:listed")) === 3);
  const writtenTo = (client) => call("HGET", `gateway:${gatewayIdOf(client)}:window`, "written");

  /** Sends to each user in `expected`, and checks that just the listed clients get the message and are in its completion. */
  async function assertWhispers(expected: Record<string, (typeof sender)[]>) {
    await exchange(sender, `whisper ${Object.keys(expected)}`);
    for (const [user, clients] of Object.entries(expected))
      for (const client of clients) assert.equal(await client.next(), `for ${user}`);
    const completions = (await sender.take(Object.keys(expected).length)).map((line) => {
      const [, user, written] = /^completed (.*) written=(.*) failed=$/.exec(line);
      return [user, written.split(",").filter(Boolean).sort()];
    });
    const ids = Object.entries(expected).map(([user, clients]) => [user, clients.map(({ id }) => id).sort()]);
    assert.deepEqual(Object.fromEntries(completions), Object.fromEntries(ids));
  }

  await allListed();
  const oddName = 'zoë@"\\:*';
  await exchange(first, `bind ${oddName}`);
  const before = await writtenTo(second);
  await assertWhispers({ [oddName]: [first], nobody: [] });
  assert.equal(await writtenTo(second), before);
  await exchange(second, "bind ann");
  await assertWhispers({ [oddName]: [first], ann: [second] });
  await exchange(first, "bind ann");
  await assertWhispers({ ann: [first, second], [oddName]: [] });
  await until("the removal", async () => String(await call("HKEYS", "users")) === "counter:ann");

  // A bind counts from its commit on, though its gateway has yet to read it.
  const [worker] = deployment.workers;
  const handled = await worker.metric("halfsync_frames_handled_total");
  first.send("wait 300", "bind bob");
  await untilWaiting(deployment);
  gateways[1].signal("SIGSTOP");
  await until("the commit", async () => (await worker.metric("halfsync_frames_handled_total")) === handled + 2);
  await until("the bind", () => call("HEXISTS", "users", "counter:bob"));
  await exchange(sender, "whisper bob");
  gateways[1].signal("SIGCONT");
  assert.equal((await first.take(3)).at(-1), "for bob");
  assert.equal(await sender.next(), `completed bob written=${first.id} failed=`);

  // The directory is lost, as after a failover to a replica that lacked the binds.
  for (const key of [
    "users",
    "gateways:listed",
    ...[first, second].map((each) => `gateway:${gatewayIdOf(each)}:users`),
  ])
    await call("DEL", key);
  await callRedis(deployment.redis, "CLIENT", "KILL", "TYPE", "normal");
  await allListed();
  await assertWhispers({ bob: [first], ann: [second] });
  await assertIdle(deployment);
});
