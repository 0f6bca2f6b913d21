import assert from "node:assert/strict";
import { test } from "node:test";
import { emptyUsage } from "@halfsync/broker";
import { decodeBatch } from "@halfsync/wire";
import { deferred, ExecutorRig, jobOf } from "../../../../tests/harness/executor-rig.ts";

const NOTED = { notes: { 1: { hasEnded: true, bytesBehind: 0, closeReason: "client" } } };
const afterEnd = (hasLeftovers) => {
  const { gateway } = decodeBatch(jobOf(["a"]).payload);
  return { ...emptyUsage(), endedGateways: new Map([[gateway, { hasLeftovers }]]) };
};
const STATE_BYTES = 2 ** 21;

function onFrame(conn) {
  conn.state = Buffer.alloc(STATE_BYTES);
}

for (const [reason, fields, usage] of [
  ["client", NOTED],
  ["gateway-lost", {}, afterEnd(false)],
]) {
  test(`a close for "${reason}" that is known to be next joins the run, and the state is never stored`, async (t) => {
    const closes = [];
    const rig = new ExecutorRig(t, { onFrame, onClose: (conn, why) => void closes.push([why, conn.state.length]) });
    const { isLast, homes } = await rig.run({ ...jobOf(["a"]), ...fields }, usage);
    const [{ records, entries }] = homes;
    assert.deepEqual([closes, rig.commits.length, isLast], [[[reason, STATE_BYTES]], 1, true]);
    assert.deepEqual([rig.reports[0].reached, records[0][1].length, entries[0].length < 1000], [2, 0, true]);
  });
}

test("a close that joined a run is kept when its job is deferred, or inherited", async (t) => {
  const job = { ...jobOf(["a"]), ...NOTED };
  const failing = new ExecutorRig(t, { onFrame, onClose: () => assert.fail("the database is away") });
  const hanging = new ExecutorRig(t, { onFrame, onClose: () => new Promise(() => {}) });
  const jobs = [deferred(job, await failing.run(job)), { ...job, progress: (await hanging.run(job)).progress }];
  for (const each of jobs) {
    const calls = [];
    const successor = new ExecutorRig(t, {
      onFrame: () => void calls.push("frame"),
      onClose: (conn, why) => void calls.push([why, conn.state.length]),
    });
    await successor.run({ ...each, notes: {} });
    assert.deepEqual([calls, successor.reports.at(-1).reached], [[["client", STATE_BYTES]], 2]);
  }
});

test("after a switch of mode, or with leftovers to come, the worker does not run the close behind the run", async (t) => {
  const onClose = () => assert.fail("closed early");
  const rig = new ExecutorRig(t, {
    onFrame: (conn) => conn.switchMode("other"),
    modes: { other: { onFrame } },
    onClose,
  });
  await rig.run({ ...jobOf(["a"]), ...NOTED });
  const orphan = new ExecutorRig(t, { onFrame, onClose });
  await orphan.run(jobOf(["a"]), afterEnd(true));
  for (const { reports } of [rig, orphan])
    assert.deepEqual([reports.at(-1).reached, reports.at(-1).isFinished], [1, true]);
});
