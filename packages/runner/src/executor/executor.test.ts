import assert from "node:assert/strict";
import { test } from "node:test";
import { ExecutorRig, jobOf } from "../../../../tests/harness/executor-rig.ts";

const echo = (conn, line) => conn.send(line);

test("a connection's frames wait for one another, and another connection's do not", async (t) => {
  const gate = Promise.withResolvers();
  const rig = new ExecutorRig(t, {
    async onFrame(conn, line) {
      if (line === "slow") await gate.promise;
      conn.send(line);
    },
  });
  const { isLast } = await rig.run(jobOf(["a", "slow", "b"], ["c", "d"]));
  assert.deepEqual([rig.repliesTo(1), rig.repliesTo(2), isLast], [["a"], ["c", "d"], false]);
  gate.resolve();
  await rig.settle();
  assert.deepEqual([rig.repliesTo(1), rig.commits.at(-1).isLast], [["a", "slow", "b"], true]);
  assert.deepEqual(Object.values(rig.messages.at(-1).runs), [0]);
});

test("a worker that inherits a job repeats no committed event, and has the committed state", async (t) => {
  const protocol = (hangsAt) => ({
    onFrame(conn, line) {
      conn.state = (conn.state ?? "") + line;
      return line === hangsAt ? new Promise(() => {}) : conn.send(conn.state);
    },
  });
  const [first, successor] = [new ExecutorRig(t, protocol("b")), new ExecutorRig(t, protocol())];
  const job = jobOf(["done"], ["a", "b", "c"]);
  await first.run(job);
  await successor.run({ ...job, stalls: 1, progress: first.commits.flatMap(({ progress }) => progress) });
  assert.deepEqual([successor.repliesTo(1), successor.repliesTo(2)], [[], ["ab", "abc"]]);
});

test("a callback that passes timeoutMs is aborted, and nothing that it sent is committed", async (t) => {
  const gate = Promise.withResolvers();
  let signal;
  const rig = new ExecutorRig(t, {
    retry: () => false,
    timeoutMs: 60_000,
    onFrame(conn, _line, frame) {
      signal = frame.signal;
      conn.send("early");
      return gate.promise;
    },
  });
  await rig.run(jobOf(["a"]));
  rig.clock.stepWall(11 * 60_000);
  await rig.advance(59_999);
  assert.equal(signal.aborted, false);
  await rig.advance(1);
  gate.resolve();
  await rig.settle();
  assert.deepEqual([signal.reason.code, rig.repliesTo(1)], ["HS_TIMEOUT", []]);
  assert.deepEqual(rig.parked, [["g-1.0", "HS_TIMEOUT", "a\n"]]);
});

test("a job that is dropped has its callbacks aborted, and commits nothing more", async (t) => {
  const gate = Promise.withResolvers();
  const signals = [];
  const rig = new ExecutorRig(t, {
    onFrame(_conn, _line, { signal }) {
      signals.push(signal);
      return gate.promise;
    },
  });
  await rig.run(jobOf(["a", "b"]));
  rig.executor.receive({ type: "drop", job: 1 });
  gate.resolve();
  await rig.settle();
  assert.deepEqual([signals.map(({ reason }) => reason.code), rig.commits], [["HS_CALLBACK_ENDED"], []]);
  assert.deepEqual(Object.values(rig.messages.at(-1).runs), [0]);
});

for (const [what, corrupt] of [
  ["is of a later format", (payload) => payload.fill(2, 0, 1)],
  ["is cut short", (payload) => payload.subarray(0, -1)],
  ["names an unknown protocol", (payload) => payload.fill("x", payload.indexOf("main"), payload.indexOf("main") + 1)],
]) {
  test(`a job that ${what} is handed back with a delay, and the next one runs`, async (t) => {
    const rig = new ExecutorRig(t, { onFrame: echo });
    const job = jobOf(["a"]);
    await rig.run({ ...job, payload: corrupt(job.payload) });
    await rig.run(jobOf(["b"]));
    const { job: id, delayMs } = rig.messages.find(({ type }) => type === "handBack");
    assert.deepEqual([id, delayMs > 0, rig.repliesTo(1), rig.crashes], [1, true, ["b"], []]);
  });
}

test("a job that comes while many callbacks resume together is answered before the last of them", async (t) => {
  const [order, resumes] = [[], []];
  const rig = new ExecutorRig(t, {
    async onFrame(_conn, line) {
      if (line === "heavy") {
        await new Promise((resolve) => resumes.push(resolve));
        for (const end = performance.now() + 15; performance.now() < end; );
      }
      order.push(line);
    },
  });
  await rig.run(jobOf(...Array(6).fill(["heavy"])));
  rig.undelivered.push({ type: "job", job: 2, data: jobOf(["quiet"]) });
  // As between timers that are due together, promise jobs run and the loop does not turn.
  for (const resume of resumes) {
    resume();
    for (let jobs = 0; jobs < 20; jobs++) await undefined;
  }
  assert.ok(order.slice(0, -1).includes("quiet"), order.join());
});
