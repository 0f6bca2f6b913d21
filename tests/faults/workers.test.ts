import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { needs } from "../harness/needs.ts";
import { until } from "../harness/until.ts";
import { crowd, deploy, exchange, greeted, keepBusy, RUNNERS, timed } from "./setup.ts";

/** Has a callback wait, and returns the process that runs it. */
function startWait(deployment, client, ms) {
  client.send(`wait ${ms}`);
  const id = `${client.id}.${++client.frames}`;
  return until("a worker has it", () => deployment.workers.find(({ logs }) => logs.some((log) => log.waiting === id)));
}

describe("workers are disposable", { ...needs("redis-server"), concurrency: 2 }, () => {
  for (const [mode, runner] of RUNNERS) {
    test(`${mode}: a frame outlives a frozen worker and a killed one, and is answered once`, async (t) => {
      const deployment = await deploy(t, ["gateway", runner, runner]);
      const client = await greeted(deployment);
      for (const signal of ["SIGSTOP", "SIGKILL"]) {
        const holder = await startWait(deployment, client, 1000);
        const attempts = () => deployment.logs.filter(({ waiting }) => waiting === `${client.id}.${client.frames}`);
        holder.signal(signal);
        const resumedMs = await timed(() => until("another attempt", () => attempts().length > 1));
        t.diagnostic(`${signal}: resumed after ${resumedMs} ms`);
        assert.ok(resumedMs < 5000, `resumed after ${resumedMs} ms`);
        assert.deepEqual(attempts()[1], attempts()[0], "the same id, and the same starting state");

        holder.signal("SIGCONT");
        assert.equal(await client.next(), `${client.frames} wait 1000`);
        await exchange(client);
      }
    });

    test(`${mode}: a rolling deploy repeats nothing, and leaves no job or lock to run out`, async (t) => {
      const deployment = await deploy(t, ["gateway", runner, runner]);
      const clients = await crowd(deployment, 10);
      const stop = keepBusy(clients, "wait 50");
      for (const old of deployment.workers) {
        await deployment.add(runner);
        assert.equal(await old.stop(), 0);
      }
      const longestMs = await stop();
      t.diagnostic(`longest wait: ${longestMs} ms`);
      // A lease that had to run out would cost 2 s. The promised 1 s needs a machine that is not busy with other tests.
      assert.ok(longestMs < 2000, `a reply took ${longestMs} ms`);
      const attempts = deployment.logs.flatMap(({ waiting }) => waiting ?? []);
      assert.equal(new Set(attempts).size, attempts.length);
    });

    test(`${mode}: frames of a protocol that a worker lacks wait for a worker that has it`, async (t) => {
      const deployment = await deploy(t, ["gateway"]);
      await deployment.add(runner, { IS_OLD_RELEASE: "1" });
      const early = await deployment.connect("newer");
      early.send("who");
      await exchange(await greeted(deployment));
      const { pid } = await deployment.add(runner);
      assert.equal(await early.next(), `${pid}`);
    });
  }
});
