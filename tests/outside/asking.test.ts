// What becomes of an `ask` when its device, its gateway or its caller goes away.
import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { Deployment } from "../harness/deployment.ts";
import { scratchFolder } from "../harness/folders.ts";
import { until } from "../harness/until.ts";
import { APP, clientOf, device, greet } from "./devices.ts";

const FOR_EVER = 3_600_000;

for (const [mode, role] of Object.entries({ hsha: "worker", lf: "lf" })) {
  describe(`ask, in ${mode}`, () => {
    let deployment;
    let client;
    before(async () => {
      deployment = await Deployment.start(APP, { mode, workers: 1, completers: 0 });
      client = clientOf(deployment);
    });
    after(async () => {
      await deployment.stop();
      await client.close();
    });

    /** Asks, and waits until the devices have the request. `outcome` gives the answer, or the error's code. */
    async function ask(target, token, ...devices) {
      const asking = client.to(target).ask("read", { token, timeoutMs: FOR_EVER });
      const outcome = asking.catch((error) => error.code);
      for (const each of devices) assert.equal(await each.next(), "read");
      return { outcome };
    }

    test("fails once the connection that was asked has closed", async () => {
      for (const kind of ["connection", "user", "group"]) {
        const meter = await device(deployment, "bind meter", "join meter");
        const { outcome } = await ask({ [kind]: kind === "connection" ? meter.id : "meter" }, "same", meter);
        meter.destroy();
        assert.equal(await outcome, "HS_CLOSED");
      }
    });

    test("waits for an answer that is still queued, another member's, or a user's newer connection's", async () => {
      const [queued, gone, stays, replaced, control] = await Promise.all(
        [[], ["join pair"], ["join pair"], ["login roamer"], []].map((lines) => device(deployment, ...lines)),
      );
      const asks = [
        await ask({ connection: queued.id }, "queued", queued),
        await ask({ group: "pair" }, "pair", gone, stays),
        await ask({ user: "roamer" }, "roamer", replaced),
      ];
      queued.send("wait gate", "answer queued first");
      await deployment.workers[0].logged(/^waiting$/);
      queued.socket.resetAndDestroy();
      gone.destroy();
      const newer = await device(deployment, "login roamer");

      // By the time that a later request is found closed, the earlier ones have been checked too.
      const { outcome } = await ask({ connection: control.id }, "control", control);
      control.destroy();
      assert.equal(await outcome, "HS_CLOSED");
      await device(deployment, "open gate");
      stays.send("answer pair second");
      newer.send("answer roamer third");
      assert.deepEqual(await Promise.all(asks.map((each) => each.outcome)), ["first", "second", "third"]);
    });

    test("works again in the retry after its worker died, while other callers are still refused", async () => {
      const [asker, rival, meter] = [await device(deployment), await device(deployment), await device(deployment)];
      const line = `ask connection ${meter.id}`;
      asker.send(line);
      assert.equal(await meter.next(), "ping");
      assert.equal(await rival.ask(line), "HS_TOKEN_IN_USE");
      await Promise.all([deployment.workers[0].kill(), deployment.add(role)]);

      assert.equal(await meter.next(), "ping");
      await assert.rejects(client.to({ connection: meter.id }).ask("x", { token: "inner" }), {
        code: "HS_TOKEN_IN_USE",
      });
      meter.send("answer inner pong");
      assert.equal(await asker.next(), "pong");
    });

    test("takes an answer that a stopped gateway left queued, and fails if it left none", async () => {
      const gateway = await deployment.add("gateway", { HALFSYNC_SHUTDOWN_MS: "1000" });
      const connect = async () => greet(await deployment.connect("device", gateway));
      const [answers, silent] = [await connect(), await connect()];
      const asks = [
        await ask({ connection: answers.id }, "a", answers),
        await ask({ connection: silent.id }, "b", silent),
      ];
      await deployment.workers[0].stop();
      answers.send("answer a late");
      await until("the answer to be read", () => gateway.metric("halfsync_frames_received_total"));
      await gateway.stop();
      await deployment.add(role);
      assert.deepEqual(await Promise.all(asks.map((each) => each.outcome)), ["late", "HS_CLOSED"]);
    });
  });
}

test("the retry of a callback that timed out takes over the ask that still waits in the same worker", async (t) => {
  const source = `
    import { connect, defineApp, lines } from "halfsync";
    async function onFrame(conn, line, { attempt }) {
      if (line === "answer") return conn.answer("token", "answered");
      const asking = client.to({ group: "all", except: conn.id }).ask("attempt " + attempt, { token: "token" });
      conn.send(await asking.catch((error) => error.code));
    }
    const onOpen = (conn) => (conn.join("all"), conn.send("open"));
    const app = defineApp({ protocols: { p: { listen: [{ port: 0 }], codec: lines(), timeoutMs: 1000, onOpen, onFrame } } });
    const client = connect(app);
    export default app;`;
  const deployment = await Deployment.start(join(scratchFolder(t, { "app.ts": source }), "app.ts"), {
    workers: 1,
    completers: 0,
  });
  t.after(() => deployment.stop());
  const [asker, meter] = [await deployment.connect("p"), await deployment.connect("p")];
  await Promise.all([asker.next(), meter.next()]);
  asker.send("ask");
  assert.deepEqual(await meter.take(2), ["attempt 1", "attempt 2"]);
  meter.socket.on("data", () => meter.send("answer"));
  meter.send("answer");
  assert.equal(await asker.next(), "answered");
});
