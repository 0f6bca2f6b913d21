import assert from "node:assert/strict";
import { test } from "node:test";
import { decodeBatch } from "@halfsync/wire";
import { deferred, ExecutorRig, jobOf } from "../../../../tests/harness/executor-rig.ts";
import { eventsOf } from "../../../../tests/harness/segments.ts";

const MINUTE = 60_000;

/** "flaky" fails until this attempt, and "hang" never returns. Each reply shows the state and the attempt. */
const failingUntil = (attempt, retry) => ({
  retry,
  onFrame(conn, line, frame) {
    if (line === "hang") return new Promise(() => {});
    conn.state = (conn.state ?? 0) + 1;
    conn.send(`${line} #${conn.state} attempt ${frame.attempt}`);
    if (line === "flaky" && frame.attempt < attempt) throw new Error("the database is away");
  },
});

test("while another run of the job is still busy, a retry waits on this thread, and failed attempts leave no trace", async (t) => {
  const rig = new ExecutorRig(
    t,
    failingUntil(3, () => 1000),
  );
  await rig.run(jobOf(["flaky", "behind"], ["hang"]));
  await rig.advance(1000);
  await rig.advance(999);
  assert.deepEqual(rig.repliesTo(1), []);
  await rig.advance(1);
  assert.deepEqual(rig.repliesTo(1), ["flaky #1 attempt 3", "behind #2 attempt 1"]);
  assert.ok(rig.commits.every(({ deferral }) => deferral === undefined));
});

test("once only retries are left, the job is deferred with those events alone, and another worker goes on", async (t) => {
  const [first, next] = [1, 2].map(
    () =>
      new ExecutorRig(
        t,
        failingUntil(2, () => 1000),
      ),
  );
  const job = jobOf(["done"], ["a", "flaky", "b"]);
  const commit = await first.run(job);
  assert.deepEqual([commit.isLast, commit.deferral.delayMs], [true, 1000]);
  assert.deepEqual(
    decodeBatch(commit.deferral.payload).runs.map((run) => [run.connection, run.first, ...eventsOf(run.segments)]),
    [[2, 1, "flaky\n", "b\n"]],
  );
  await first.advance(MINUTE);
  assert.deepEqual(first.repliesTo(2), ["a #1 attempt 1"]);
  await next.run(deferred(job, commit));
  assert.deepEqual([next.repliesTo(1), next.repliesTo(2)], [[], ["flaky #2 attempt 2", "b #3 attempt 1"]]);
});

test("a job that made no progress keeps its payload, and its runs keep their own delays", async (t) => {
  const rig = new ExecutorRig(
    t,
    failingUntil(2, (_error, { id }) => (id === "g-1.0" ? 5000 : 1000)),
  );
  const job = jobOf(["flaky"], ["flaky"]);
  const commit = await rig.run(job);
  assert.deepEqual(commit.deferral, { delayMs: 1000, payload: undefined });
  const { deferral } = await rig.run(deferred(job, commit));
  assert.deepEqual([rig.repliesTo(1), rig.repliesTo(2), deferral.delayMs], [[], ["flaky #1 attempt 2"], 4000]);
});

for (const stepMinutes of [0, 11, -11]) {
  test(`an event is given up after 15 minutes of deferrals, with wall clock steps of ${stepMinutes} minutes`, async (t) => {
    const rig = new ExecutorRig(t, {
      onFrame() {
        rig.clock.stepWall(stepMinutes * MINUTE);
        throw new Error("the database is away");
      },
    });
    let [job, waitedMs] = [jobOf(["flaky"]), 0];
    for (let commit = await rig.run(job); commit.deferral && waitedMs < 20 * MINUTE; commit = await rig.run(job)) {
      job = deferred(job, commit);
      waitedMs += job.delayedMs;
      rig.clock.stepWall(stepMinutes * MINUTE);
    }
    assert.equal(Math.floor(waitedMs / MINUTE), 15);
    assert.deepEqual(rig.parked, [["g-1.0", undefined, "flaky\n"]]);
  });
}

test("a job whose runs all fail is deferred, even if the first is due again before the last has failed", async (t) => {
  let attempts = 0;
  const rig = new ExecutorRig(t, {
    retry: () => 100,
    onFrame() {
      attempts++;
      // Each takes a whole slice, and makes the retries of those before it due.
      for (const end = performance.now() + 11; performance.now() < end; );
      if (attempts < 20) rig.clock.advance(100);
      throw new Error("the database is away");
    },
  });
  const { deferral } = await rig.run(jobOf(["a"], ["b"], ["c"]));
  assert.ok(deferral && attempts < 10, `${attempts} attempts`);
});

test("a run that backs off when its job is dropped is not tried again, and no longer counts as waiting", async (t) => {
  let attempts = 0;
  const rig = new ExecutorRig(t, {
    retry: () => 1000,
    onFrame: (_conn, line) => (line === "hang" ? new Promise(() => {}) : assert.fail(`attempt ${++attempts}`)),
  });
  await rig.run(jobOf(["flaky"], ["hang"]));
  assert.equal(rig.executor.monitor.probe.backingOff, 1);
  rig.executor.receive({ type: "drop", job: 1 });
  await rig.advance(MINUTE);
  assert.deepEqual([attempts, rig.executor.monitor.probe.backingOff], [1, 0]);
});
