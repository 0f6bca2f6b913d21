import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { gate } from "../behaviour/suite.ts";
import { needs } from "../harness/needs.ts";
import { until } from "../harness/until.ts";
import { assertAnswered, crowd, deploy, exchange, greeted, ownProxy, ownRedis, RUNNERS, reaches } from "./setup.ts";

const WAITERS = 100;

/** Has many callbacks await a gate. The returned function opens it, and checks that all are then answered together. */
async function holdFrames(t, deployment) {
  const { path, open } = gate(t);
  const clients = await crowd(deployment, WAITERS);
  for (const client of clients) client.send(`hold ${path}`);
  return async () => {
    open();
    // Each callback takes a second more, so if they were isolated and ran one at a time, the clients would time out.
    await Promise.all(clients.map((client) => assertAnswered(client, `hold ${path}`)));
    assert.equal(await deployment.metric("halfsync_parked_frames"), 0);
  };
}

const allAreHeldBy = (worker) =>
  until("every callback to start", () => worker.logs.filter(({ holding }) => holding).length >= WAITERS);

// These tests mostly wait for leases to run out, so all can run at once.
describe("callbacks that only await are neither blamed nor isolated", {
  ...needs("redis-server"),
  concurrency: 4,
}, () => {
  for (const [mode, runner] of RUNNERS) {
    test(`${mode}: when Redis is away five times, for longer than a job's lease`, async (t) => {
      const redis = await ownRedis(t);
      const proxy = await ownProxy(t, redis);
      const deployment = await deploy(t, ["gateway", runner], { redis, env: { REDIS_URL: proxy.url } });
      const bystander = await greeted(deployment);
      const release = await holdFrames(t, deployment);
      await allAreHeldBy(deployment.workers[0]);
      for (let outage = 0; outage < 5; outage++) {
        await proxy.outage(3000);
        await exchange(bystander);
        await reaches(deployment.workers[0], "halfsync_runs_in_progress", WAITERS);
      }
      await release();
    });

    test(`${mode}: when their worker is killed three times`, async (t) => {
      const deployment = await deploy(t, ["gateway", runner]);
      const release = await holdFrames(t, deployment);
      for (let death = 0; death < 3; death++) {
        await allAreHeldBy(deployment.workers[0]);
        await deployment.workers[0].kill();
        await deployment.add(runner);
      }
      await release();
    });
  }
});
