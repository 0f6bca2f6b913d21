import assert from "node:assert/strict";
import { hostname } from "node:os";
import { test } from "node:test";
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
