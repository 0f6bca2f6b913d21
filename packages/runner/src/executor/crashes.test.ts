import assert from "node:assert/strict";
import { test } from "node:test";
import { crashField } from "@halfsync/wire";
import { ExecutorRig, jobOf } from "../../../../tests/harness/executor-rig.ts";

/** Runs a job whose earlier crashes left these suspects. `blamed` is the event on record when "fatal" ran, if it did. */
async function runAfter(t, suspects) {
  const gate = Promise.withResolvers();
  let blamed;
  const rig = new ExecutorRig(t, {
    async onFrame(conn, line) {
      if (line === "innocent") await gate.promise;
      if (line === "fatal") {
        await Promise.resolve();
        blamed = rig.suspect;
      }
      conn.send(line);
    },
  });
  await rig.run({ ...jobOf(["innocent"], ["fatal"]), stalls: 2 + suspects.length, suspects });
  assert.equal(rig.suspect, undefined, "an event that only awaits is not on record");
  gate.resolve();
  await rig.settle();
  return { rig, blamed };
}

test("the event that held the thread at three deaths is parked, and one that only awaited is answered", async (t) => {
  const suspects = [];
  while (suspects.length < 3) suspects.push((await runAfter(t, suspects)).blamed);
  assert.deepEqual(suspects, ["g-2.0", "g-2.0", "g-2.0"]);
  const { rig, blamed } = await runAfter(t, suspects);
  assert.deepEqual(
    [blamed, rig.parked, rig.repliesTo(1)],
    [undefined, [["g-2.0", "HS_CRASH", "fatal\n"]], ["innocent"]],
  );
});

test("leases that expired with no event on record blame nobody, however many they are", async (t) => {
  const rig = new ExecutorRig(t, { onFrame: (conn, line) => conn.send(line) });
  await rig.run({ ...jobOf(["a"]), stalls: 20 });
  assert.deepEqual([rig.repliesTo(1), rig.parked], [["a"], []]);
});

test("an attempt that ended its thread counts as failed, and is retried", async (t) => {
  const codes = [];
  const rig = new ExecutorRig(t, {
    retry(error) {
      codes.push(error.code);
      return 100;
    },
    onFrame: (conn, line, { attempt }) => conn.send(`${line} ${attempt}`),
  });
  await rig.run({ ...jobOf(["a", "b"]), progress: [crashField({ run: 0, offset: 1, attempt: 1, cause: "crash" })] });
  await rig.advance(100);
  assert.deepEqual([codes, rig.repliesTo(1)], [["HS_CRASH"], ["a 1", "b 2"]]);
});

for (const [when, onFrame] of [
  ["at once", () => assert.fail("the callback fails")],
  ["after an await", async () => assert.fail("the callback fails")],
]) {
  test(`a fault outside any callback, ${when}, crashes the thread and commits nothing`, async (t) => {
    const fault = new Error("a fault of the executor's own");
    const rig = new ExecutorRig(t, { onFrame }, { onAwait() {}, onFailure: () => assert.fail(fault) });
    await rig.run(jobOf(["a"]));
    assert.deepEqual([rig.crashes, rig.commits], [[fault], []]);
  });
}
