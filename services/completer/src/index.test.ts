import assert from "node:assert/strict";
import { test } from "node:test";
import { startCompleter } from "./index.ts";

test("a completer that wakes without its lock commits nothing, though its job's own lease lasts", async () => {
  const calls = [];
  const lease = { isHeld: true, keep: async () => true, release: async () => {} };
  const jobs = [{ commit: async () => calls.push("commit"), handBack: async () => calls.push("hand back") }];
  const broker = { lock: () => ({ acquire: async () => lease }), poller: () => ({ take: async () => jobs.pop() }) };
  const runner = {
    room: async () => lease.isHeld,
    finish: async () => {},
    async run(job) {
      lease.isHeld = false;
      assert.equal(await job.commit({}), false);
    },
  };
  await startCompleter({ log: { info() {} } }, broker, runner).done;
  assert.deepEqual(calls, ["hand back"]);
});
