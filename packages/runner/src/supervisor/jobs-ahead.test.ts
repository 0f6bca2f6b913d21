import assert from "node:assert/strict";
import { test } from "node:test";
import { SILENT_LOG } from "../../../../tests/harness/silent-log.ts";
import { until } from "../../../../tests/harness/until.ts";
import { Runner } from "./runner.ts";

const QUEUE = "input-v1-p";

/** A runner whose thread the test plays. */
async function start(t) {
  const stop = new AbortController();
  const seen = { started: [], handedBack: [] };
  let listener;
  const spawn = (_cells, given) => {
    listener = given;
    const started = { type: "started", timeouts: { p: 60_000 }, otherQueues: [], completionTimeoutMs: 60_000 };
    queueMicrotask(() => listener.onMessage(started));
    const post = ({ type, data }) => {
      if (type === "job") seen.started.push(data.name);
      if (type === "stop") listener.onExit();
    };
    return { post, terminate: () => listener.onExit() };
  };
  const runner = new Runner({ spawn, log: SILENT_LOG, maxRuns: 1e6, maxBytes: 1e9, stopping: stop.signal, drainMs: 0 });
  t.after(() => {
    stop.abort();
    listener.onExit();
    return runner.done;
  });
  await runner.room();
  const job = (name, nextJobMs, isBacklog = true) => ({
    data: { name, queue: QUEUE, payload: Buffer.alloc(1), isBacklog },
    nextJobMs,
    handBack: async () => seen.handedBack.push(name),
  });
  const catchUp = () => {
    const caughtUp = seen.started.length;
    listener.onMessage({ type: "turn", commits: [], caughtUp, begun: caughtUp, runs: {} });
  };
  return { runner, job, seen, catchUp, stop };
}

test("a busy worker takes nothing ahead from a near broker, or from a queue that is empty", async (t) => {
  for (const nextJobMs of [0, 0.2]) {
    const { runner, job } = await start(t);
    runner.acceptPolled([job("a", nextJobMs)]);
    assert.equal(runner.hasRoom(), false);
  }
});

test("a busy worker takes jobs ahead from a distant broker, and starts those jobs one by one, the quiet ones first", async (t) => {
  const { runner, job, seen, catchUp } = await start(t);
  runner.acceptPolled([job("a", 10)]);
  assert.deepEqual([runner.hasRoom(), runner.nextPoll().ahead], [true, 3]);
  runner.acceptPolled([job("b", 10), job("quiet", 10, false), job("c", 10)]);
  assert.deepEqual([runner.hasRoom(), seen.started], [false, ["a"]]);
  catchUp();
  assert.deepEqual(seen.started, ["a", "quiet"]);
});

test("jobs behind a callback that blocks go back to the broker", async (t) => {
  const { runner, job, seen } = await start(t);
  runner.acceptPolled([job("blocks", 10)]);
  runner.acceptPolled([job("b", 10), job("c", 10)]);
  await until("both are handed back", () => seen.handedBack.length === 2);
  assert.deepEqual([seen, runner.hasRoom()], [{ started: ["blocks"], handedBack: ["b", "c"] }, false]);
});

test("a worker that stops hands back at once the jobs that it has not begun", async (t) => {
  const { runner, job, seen, stop } = await start(t);
  runner.acceptPolled([job("a", 10)]);
  runner.acceptPolled([job("b", 10)]);
  stop.abort();
  assert.deepEqual(seen.handedBack, ["b"]);
});
