import assert from "node:assert/strict";
import { test } from "node:test";
import { openRedis } from "../../packages/client/src/open-redis.ts";
import { Deployment } from "../harness/deployment.ts";
import { until } from "../harness/until.ts";
import { APP, device } from "./devices.ts";

test("what does not fit in one job stays parked, behind what was queued", async (t) => {
  const deployment = await Deployment.start(APP, { mode: "lf", workers: 1 });
  const broker = openRedis({ redisUrl: deployment.env.REDIS_URL, prefix: deployment.env.HALFSYNC_PREFIX });
  t.after(() => broker.close());
  t.after(() => deployment.stop());
  const client = await device(deployment);
  // Each frame is parked with a session that the next does not share, and a job must carry them all.
  client.send("grow 1000000", ...Array(140).fill(["bad", "fine"]).flat());
  await until("140 parked", async () => (await broker.retryUntilDeadline(() => broker.parked.count())) === 140);
  await Promise.all(deployment.workers.map((worker) => worker.stop()));
  const before = await broker.parked.list();
  const { queued, left } = await broker.parked.replay(before, true);
  assert.deepEqual([queued, left], [134, 6]);
  assert.deepEqual(await broker.parked.list(), before.slice(queued));
});
