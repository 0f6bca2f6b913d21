import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { Deployment, MODES } from "../harness/deployment.ts";
import { until } from "../harness/until.ts";

const APP = new URL("./crashing-app.ts", import.meta.url);

/**
 * Ways to end the callback thread: the protocol, the line, and what `onFailure` then hears. They are divided among the
 * modes, since each costs the start of a thread.
 */
const DEATHS = {
  memory: [["main", "block", "onFrame 1 HS_TIMEOUT"]],
  hsha: [
    ["main", "exit", "onFrame 1 HS_CRASH"],
    ["bulk", "exit", "onFrames 1 HS_CRASH"],
  ],
  lf: [["main", "exit later", "unknown undefined HS_CRASH"]],
};

for (const mode of MODES) {
  describe(`in ${mode} mode`, () => {
    let deployment;
    before(async () => {
      deployment = await Deployment.start(APP, { mode, workers: 1 });
    });
    after(() => deployment?.stop());

    test("the app's lines and metrics come out of each process that runs its callbacks", async () => {
      const client = await deployment.connect("main");
      await client.ask('{"km":7,"level":"x","code":{"toString":1},"__proto__":1,"__defineGetter__":1}');
      const logged = (message) => until(message, () => deployment.logs.find(({ msg }) => msg === message));
      const { level, role, protocol, connection, frame, km } = await logged("a report");
      assert.deepEqual([level, role, protocol, km], ["warn", deployment.workers[0].role, "main", 7]);
      assert.equal(frame, `${connection}.1`);
      assert.equal((await logged("a completion")).role, { memory: "start", hsha: "completer", lf: "lf" }[mode]);
      assert.ok(!deployment.logs.some(({ msg }) => msg === "a detail"));
      for (const name of ["onFrame", "onCompletion"])
        await until(name, async () => (await deployment.metric("app_ran_total", name)) === 1);
    });

    for (const [protocol, line, heard] of DEATHS[mode]) {
      test(`onFailure hears once of a thread that ${protocol} ends by "${line}"`, async () => {
        assert.equal(await (await deployment.connect(protocol)).ask(line), heard);
      });
    }
  });
}

test("an onFailure that ends its thread stops neither the retry nor the process", async (t) => {
  const deployment = await Deployment.start(APP, { mode: "memory", env: { EXIT_ON_FAILURE: "1" } });
  t.after(() => deployment.stop());
  const client = await deployment.connect("main");
  assert.equal(await client.ask("throw"), "");
  // The next thread is told of that death, and ends too. The third thread is told of neither, and lives.
  await until("both deaths", async () => (await deployment.metric("halfsync_thread_deaths_total")) === 2);
  assert.equal(await client.ask("again"), "");
  assert.equal(await deployment.metric("halfsync_thread_deaths_total"), 2);
});
