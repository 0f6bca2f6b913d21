import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { fileURLToPath } from "node:url";
import { connect } from "../../packages/api/src/index.ts";
import { loadApp } from "../../packages/cli/src/load-app.ts";
import { gate } from "../behaviour/suite.ts";
import { needs } from "../harness/needs.ts";
import { until } from "../harness/until.ts";
import { APP, assertAnswered, closesOf, crowd, deploy, exchange, greeted, RUNNERS, reaches } from "./setup.ts";

const app = await loadApp(fileURLToPath(APP));

function outsideClient(t, { env }) {
  const client = connect(app, { redisUrl: env.REDIS_URL, prefix: env.HALFSYNC_PREFIX });
  t.after(() => client.close());
  return client;
}

describe("a device's frame is being retried", { ...needs("redis-server"), concurrency: 2 }, () => {
  for (const [mode, runner] of RUNNERS) {
    test(`${mode}: once it hangs up it is offline, and gets only the replies to its own frames`, async (t) => {
      const deployment = await deploy(t, ["gateway", runner]);
      const outside = outsideClient(t, deployment);
      const { path, open } = gate(t);
      const [device, neighbour] = await crowd(deployment, 2);
      await exchange(device, "login meter");
      device.send(`need ${path}`, "ping");
      await reaches(deployment, "halfsync_retries_total", 1);
      device.socket.end();

      await until("it is offline", async () => (await outside.connections()).every(({ id }) => id !== device.id));
      for (const target of [{ user: "meter" }, { connection: device.id }]) {
        const { written } = await outside.to({ ...target, protocol: "counter" }).send("command", { wait: true });
        assert.deepEqual(written, []);
      }
      await exchange(neighbour, "tell news");

      open();
      await assertAnswered(device, `need ${path}`, "ping");
      assert.deepEqual(await device.rest(), []);
      assert.deepEqual(await closesOf(deployment, [device]), [["client", 3]]);
    });

    test(`${mode}: a login queued behind that frame never evicts a login that was read later`, async (t) => {
      const deployment = await deploy(t, ["gateway", "gateway", runner]);
      const [original, other] = deployment.running("gateway");
      const { path, open } = gate(t);
      const cases = [
        { user: "hung-up", hangsUp: true, returnsTo: original },
        { user: "lingering", hangsUp: false, returnsTo: original },
        { user: "hung-up-and-moved", hangsUp: true, returnsTo: other },
        { user: "lingering-and-moved", hangsUp: false, returnsTo: other },
      ];
      const earlier = await crowd(deployment, cases.length, original);
      for (const [at, { user }] of cases.entries()) earlier[at].send(`need ${path}`, `login ${user}`);
      await reaches(original, "halfsync_frames_received_total", 2 * cases.length);
      const later = [];
      for (const [at, { user, hangsUp, returnsTo }] of cases.entries()) {
        if (hangsUp) earlier[at].destroy();
        later.push(await greeted(deployment, returnsTo));
        await exchange(later[at], `login ${user}`);
      }

      open();
      const lingering = earlier.filter((_, at) => !cases[at].hangsUp);
      assert.deepEqual(await closesOf(deployment, lingering), Array(2).fill(["replaced", 2]));
      await closesOf(deployment, earlier);
      for (const client of later) await exchange(client);
      const online = await outsideClient(t, deployment).connections();
      assert.deepEqual(online.map(({ id }) => id).sort(), later.map(({ id }) => id).sort());
    });
  }
});
