import assert from "node:assert/strict";
import { test } from "node:test";
import { startCompleter } from "./index.ts";

test("a completer that has lost its lock commits nothing, though its job's own lease lasts", async () => {
  const calls = [];
  const lease = { isHeld: true, keep: async () => true, release: async () => {} };
  const jobs = [{ commit: async () => calls.push("commit"), handBack: async () => calls.push("hand back") }];
  const broker = { lock: () => ({ acquire: async () => lease }), poller: () => ({ take: async () => jobs.splice(0) }) };
  let committing;
  const runner = {
    room: async () => lease.isHeld,
    finish: async () => {},
    startNow(job) {
      lease.isHeld = false;
      committing = job.commit({});
    },
  };
  await startCompleter({ log: { info() {} } }, broker, runner).done;
  assert.deepEqual([await committing, calls], [false, ["hand back"]]);
});
