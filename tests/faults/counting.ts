import assert from "node:assert/strict";
import { connect } from "@halfsync/api";
import { Deployment } from "../harness/deployment.ts";
import { untilStatus } from "../harness/status.ts";
import { until } from "../harness/until.ts";
import app from "./counting-app.ts";

/** Starts a gateway and an LF member of the counting app, with a device and a client outside. They end with the test. */
export async function deployCounting(t, url, env = {}) {
  const deployment = new Deployment(new URL("./counting-app.ts", import.meta.url), { url }, env);
  t.after(() => deployment.stop());
  await Promise.all([deployment.add("gateway"), deployment.add("lf")]);
  const device = await deployment.connect("counting");
  let count = 0;
  /** Sends a frame, whose answer must be one more than the last. */
  const countOnce = async () => assert.equal(await device.ask("add"), `${++count}`);
  await countOnce();
  /** A client that has not yet seen Redis. */
  function newClient() {
    const client = connect(app, { redisUrl: url, prefix: deployment.env.HALFSYNC_PREFIX });
    t.after(() => client.close());
    return client;
  }
  return { deployment, device, countOnce, newClient };
}

export const untilInStep = (deployment, count) =>
  untilStatus(deployment, `${count} replicas in step`, ({ durability }) => durability?.replicas.inStep === count);

/** A call that Redis's absence has ended may or may not have taken effect. */
const unlessAway = (error) => assert.equal(error.code, "HS_REDIS_UNAVAILABLE", error.stack);

/** Counts through a fault in three ways, and checks that nothing that was answered is undone or repeated. */
export async function assertRemembers({ countOnce, newClient }, fault) {
  const client = newClient();
  const posts = { tried: 0, resolved: 0 };
  let lastResult = 0;
  const steps = [
    countOnce,
    async () => {
      const result = await client.to({ actor: "asked" }).post("add", { wait: true }).catch(unlessAway);
      if (result === undefined) return;
      assert.ok(result > lastResult, `a post's result went from ${lastResult} to ${result}`);
      lastResult = result;
    },
    // Each client is new, and so cannot know by itself that a primary which has been replaced ever had a replica.
    async () => {
      const fresh = newClient();
      posts.tried++;
      await fresh
        .to({ actor: "told" })
        .post("add")
        .then(() => posts.resolved++, unlessAway);
      await fresh.close();
    },
  ];
  const rounds = steps.map(() => 0);
  let isStopping = false;
  const running = Promise.all(
    steps.map(async (step, at) => {
      for (; !isStopping; rounds[at]++) await step();
    }),
  );
  const progress = () => {
    const before = [...rounds];
    const hasGoneOn = () => rounds.every((count, at) => count > before[at] + 3);
    return Promise.race([running, until("every kind of traffic to go on", hasGoneOn, 60_000)]);
  };
  try {
    await progress();
    await Promise.race([running, fault()]);
    await progress();
  } finally {
    isStopping = true;
  }
  await running;
  const told = client.to({ actor: "told" });
  await until("the posts to be handled", async () => (await told.inspect()).inboxBytes === 0);
  const { count } = (await told.inspect()).state;
  assert.ok(count >= posts.resolved && count <= posts.tried, `${count} were handled of ${JSON.stringify(posts)}`);
}
