import assert from "node:assert/strict";
import { hostname } from "node:os";
import { test } from "node:test";
import { Deployment } from "../harness/deployment.ts";
import { until } from "../harness/until.ts";
import { APP, untilFindings } from "./findings.ts";

test("status follows a deployment from no worker to parked and retried frames", async (t) => {
  const deployment = await Deployment.start(APP, { workers: 0 });
  t.after(() => deployment.stop());
  const client = await deployment.connect("echo");
  client.send("hello", "keyed");
  const { queues } = await untilFindings(deployment, ["no-worker"], ({ queues }) => queues[0].oldestWaitingMs > 0);
  assert.deepEqual([queues[0].waiting, queues[0].active], [1, 0]);

  const worker = await deployment.add("worker");
  await untilFindings(deployment, ["no-completer"]);
  const completer = await deployment.add("completer");
  client.send("poison", "outage");
  const { members, ...status } = await untilFindings(
    deployment,
    ["retrying", "parked"],
    ({ members }) => members[0].totals.received === 4 && members[2]?.totals.completions === 1,
  );
  assert.deepEqual(
    members.map(({ role, host, pid, protocols }) => [role, host, pid, protocols]),
    [deployment.gateway, worker, completer].map(({ role, pid }) => [role, hostname(), pid, ["echo"]]),
  );
  assert.deepEqual([members[0].connections, members[1].runs, members[1].backingOff], [1, 0, 1]);
  assert.deepEqual([status.completer.holder, status.leader.holder, status.parked], [members[2].id, null, 1]);

  const { output } = await deployment.command("status");
  assert.match(output, new RegExp(`^completer +\\S+ +${completer.pid} .* active `, "m"));
  assert.match(output, /1 frame is parked\.\n.*halfsync parked replay --all$/);

  await completer.stop();
  const left = (await deployment.commandJson("status")).members;
  assert.deepEqual(
    left.map(({ role }) => role),
    ["gateway", "worker"],
  );
});

test("a frame that is retried every few milliseconds, by one worker or by two in turn, counts once", async (t) => {
  const deployment = await Deployment.start(APP, { workers: 1, completers: 0 });
  t.after(() => deployment.stop());
  (await deployment.connect("echo")).send("fail often");
  const counts = new Set();
  for (const isShared of [false, true]) {
    if (isShared) await deployment.add("worker");
    const worker = deployment.running("worker").at(-1);
    await until("several retries", async () => {
      for (let sample = 0; sample < 5; sample++) counts.add(await worker.metric("halfsync_runs_backing_off"));
      return (await worker.metric("halfsync_retries_total")) >= (isShared ? 10 : 3);
    });
  }
  assert.equal(Math.max(...counts), 1);
});

test("status asks for REDIS_URL", async () => {
  const { status, output } = await new Deployment(APP).command("status");
  assert.equal(status, 1);
  assert.match(output, /^halfsync: REDIS_URL is not set\..*\(HS_BAD_SETTING\)$/);
});
