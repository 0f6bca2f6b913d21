import assert from "node:assert/strict";
import { hostname } from "node:os";
import { test } from "node:test";
import { inputQueue, taskQueue } from "@halfsync/wire";
import { Queue } from "bullmq";
import { Deployment } from "../harness/deployment.ts";
import { RedisServer, withRedis } from "../harness/redis.ts";
import { untilStatus } from "../harness/status.ts";
import { until } from "../harness/until.ts";
import { APP, untilFindings } from "./findings.ts";

for (const [mode, role] of Object.entries({ hsha: "worker", lf: "lf" })) {
  test(`status names the ${role} whose release throws, and one with another framing`, async (t) => {
    const deployment = await Deployment.start(APP, { mode, workers: 1 });
    t.after(() => deployment.stop());
    const bad = await deployment.add(role, { RELEASE: "bad" });
    const clients = await Promise.all(Array.from({ length: 200 }, () => deployment.connect("echo")));
    let sent = 0;
    const traffic = setInterval(() => clients[sent++ % clients.length].send("hello"), 50);
    t.after(() => clearInterval(traffic));
    const { problem } = await untilStatus(deployment, "the finding", ({ findings }) =>
      findings.find(({ code }) => code === "bad-worker"),
    );
    assert.equal(problem, `Callbacks fail on ${role} ${hostname()} (pid ${bad.pid}), and succeed elsewhere.`);
    clearInterval(traffic);
    await bad.stop();
    await untilFindings(deployment, []);

    const other = await deployment.add(role, { RELEASE: "other" });
    const { findings } = await untilFindings(deployment, ["app-mismatch"]);
    assert.match(findings[0].problem, new RegExp(`^Protocol echo differs in framing .*pid ${other.pid}\\)\\.$`));
    assert.equal(await deployment.metric("halfsync_app_mismatch"), 1);
    await other.stop();
    assert.equal(await deployment.metric("halfsync_app_mismatch"), 0);
  });
}

test("status names the leader, sees it blocked, and forgets members that were killed", async (t) => {
  const deployment = await Deployment.start(APP, { mode: "lf", workers: 1 });
  t.after(() => deployment.stop());
  await untilFindings(deployment, [], ({ members, leader }) => leader.holder === members[1]?.id);
  (await deployment.connect("echo")).send("block");
  const { findings } = await untilFindings(deployment, ["no-leader"]);
  assert.match(findings[0].problem, /^No leader.* A callback has blocked its thread for .*: lf /);

  await Promise.all(deployment.processes.map((process) => process.kill()));
  await withRedis(deployment.redis.url, async (redis) => {
    await until("the summaries lapse", async () => (await redis.keys("*:member:*")).length === 0);
    assert.notEqual(await redis.pttl(`{${deployment.env.HALFSYNC_PREFIX}}:members`), -1);
  });
  await untilFindings(deployment, ["no-process", "no-worker"]);
});

test("status shows the app's version as text, a paused queue, and tasks that nobody takes", async (t) => {
  const version = '2.1 "b"\x1b[2J';
  const redis = await RedisServer.start();
  const options = { workers: 1, completers: 0, redis, env: { HALFSYNC_APP_VERSION: version } };
  const deployment = await Deployment.start(new URL("./lossy-app.ts", import.meta.url), options);
  t.after(() => Promise.all([deployment.stop(), redis.stop()]));
  const { members } = await untilFindings(deployment, []);
  assert.deepEqual(
    members.map(({ appVersion }) => appVersion),
    [version, version],
  );
  assert.match((await deployment.command("status")).output, /VERSION +APP .*\ngateway .* 2\.1 "b"\\x1b\[2J /);
  assert.equal(await deployment.metric("halfsync_app_info", 'version="2.1 \\"b\\"'), 2);

  await withRedis(redis.url, async (connection) => {
    const queue = new Queue(inputQueue("meter"), { connection, prefix: `{${deployment.env.HALFSYNC_PREFIX}}` });
    await queue.pause();
    const { findings } = await untilFindings(deployment, ["queue-paused"]);
    assert.equal(findings[0].problem, `Paused, so that no job is taken: ${queue.name}.`);
    await queue.resume();
    await queue.close();
  });
  await untilFindings(deployment, []);

  (await deployment.connect("exporter")).send("go");
  await untilFindings(deployment, ["retrying"], ({ findings }) => findings[0].problem.startsWith("1 task"));
  await deployment.workers[0].stop();
  const { queues } = await untilFindings(deployment, ["no-worker"]);
  assert.equal(queues.find(({ name }) => name === taskQueue("exporter"))?.delayed, 1);
});

test("when Redis returns, status calls no process missing while it reconnects", async (t) => {
  const redis = await RedisServer.start();
  const deployment = await Deployment.start(APP, { workers: 1, completers: 0, redis });
  t.after(() => Promise.all([deployment.stop(), redis.stop()]));
  await untilFindings(deployment, []);
  const { gateway } = deployment;
  gateway.signal("SIGSTOP");
  await untilStatus(deployment, "its summary to lapse", ({ members }) => members.length === 1);
  await redis.restart();
  const codes = new Set();
  await untilStatus(deployment, "the worker's return", ({ findings, members }) => {
    for (const { code } of findings) codes.add(code);
    return members.some(({ returnedMs }) => returnedMs !== undefined);
  });
  assert.deepEqual([...codes], ["settling"]);
  await untilFindings(deployment, ["no-gateway"]);
});

test("status works on a full Redis, and fails with one line on one that is frozen or gone", async (t) => {
  const redis = await RedisServer.start(["--maxmemory", "1"]);
  const deployment = new Deployment(APP, redis);
  t.after(() => Promise.all([deployment.stop(), redis.stop()]));
  await deployment.add("worker");
  await untilFindings(deployment, ["no-gateway", "redis-full"]);

  redis.child.signal("SIGSTOP");
  const frozen = await deployment.command("status");
  await redis.child.kill();
  for (const { status, output } of [frozen, await deployment.command("status")]) {
    assert.equal(status, 1);
    assert.match(output, /^halfsync: Cannot reach Redis: .+ \(HS_REDIS_UNAVAILABLE\)$/);
  }
});
