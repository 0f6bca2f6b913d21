import assert from "node:assert/strict";
import { test } from "node:test";
import { emptyUsage } from "@halfsync/broker";
import { NO_BYTES, NO_REMOTE_EFFECTS, taskQueue } from "@halfsync/wire";
import { SILENT_LOG } from "../../../../tests/harness/silent-log.ts";
import { until } from "../../../../tests/harness/until.ts";
import { emptyCounts } from "../thread-messages.ts";
import { Runner } from "./runner.ts";

const STARTED = {
  type: "started",
  timeouts: { p: 60_000 },
  otherQueues: [taskQueue("p")],
  completionTimeoutMs: 60_000,
};

/** A runner that has given a task to its first thread. The test plays the threads. */
async function withTask(t, fields) {
  const [threads, stop] = [[], new AbortController()];
  const spawn = (_cells, listener) => {
    const messages = [];
    threads.push({ ...listener, messages });
    queueMicrotask(() => listener.onMessage(STARTED));
    const post = (message) => (message.type === "stop" ? listener.onExit() : messages.push(message));
    return { post, terminate: () => listener.onExit() };
  };
  const runner = new Runner({
    spawn,
    log: SILENT_LOG,
    maxRuns: 10,
    maxBytes: 2 ** 27,
    stopping: stop.signal,
    drainMs: 0,
  });
  t.after(() => stop.abort());
  await runner.room();
  const data = { queue: taskQueue("p"), payload: NO_BYTES };
  const job = { data, gateway: "g", usage: emptyUsage(), handBack: async () => {}, ...fields };
  runner.startNow(job);
  return { runner, threads, job, stop };
}

test("a thread that dies is replaced while its commit waits, and the process does not end before that has passed", async (t) => {
  const waiting = Promise.withResolvers();
  const { runner, threads, stop } = await withTask(t, { commit: () => waiting.promise });
  const commit = { isLast: true, progress: [], homes: [], remote: NO_REMOTE_EFFECTS, answers: [], parked: [] };
  const commits = [{ job: 1, protocol: "p", commit, counts: { ...emptyCounts(), frames: 1 } }];
  threads[0].onMessage({ type: "turn", caughtUp: 1, begun: 1, runs: {}, commits });
  threads[0].onExit();
  await until("a new thread", () => threads.length === 2 && runner.ready(), 5000);

  stop.abort();
  setImmediate(() => waiting.resolve(true));
  await runner.done;
  assert.equal(runner.stats.total("frames"), 1);
});

test("a thread with a long task hears each new reading of the usage, though no other job comes", async (t) => {
  const { threads, job } = await withTask(t);
  job.usage = { ...emptyUsage(), used: 123 };
  const { usage } = await until("the usage", () => threads[0].messages.find(({ type }) => type === "usage"), 5000);
  assert.deepEqual(usage, job.usage);
});
