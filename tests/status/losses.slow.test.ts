import assert from "node:assert/strict";
import { createSocket } from "node:dgram";
import { describe, test } from "node:test";
import { Deployment, MODES } from "../harness/deployment.ts";
import { until } from "../harness/until.ts";

const APP = new URL("./lossy-app.ts", import.meta.url);

const times = (count, action) => Promise.all(Array.from({ length: count }, action));

describe("logins that fail, and input that is lost", { concurrency: 3 }, () => {
  for (const mode of MODES) {
    test(`have findings in ${mode}, unless a stray client is the cause, and those end`, async (t) => {
      const deployment = await Deployment.start(APP, { mode, workers: 1, completers: 0 });
      t.after(() => deployment.stop());
      const { gateway } = deployment;
      const view = async () => (await fetch(`${gateway.httpUrl}/status-view`)).json();
      const problems = async () => (await view()).findings?.map(({ problem }) => problem).join("\n");
      const finds = (pattern) => until(`${pattern}`, async () => pattern.test(await problems()), 60_000);
      const alarms = () =>
        Promise.all(["logins_failing", "input_dropping"].map((name) => gateway.metric(`halfsync_${name}`)));
      const logIn = (path) =>
        new Promise((resolve) => {
          const socket = new WebSocket(`ws://127.0.0.1:${gateway.port("web")}${path}`);
          socket.onopen = () => resolve(socket.close());
          socket.onerror = resolve;
        });
      async function sendAsMeter(...lines) {
        const meter = await deployment.connect("meter");
        meter.send(...lines, "1");
        assert.equal(await meter.next(), "1");
      }
      function sendAsBeacon(text) {
        const socket = createSocket("udp4");
        return new Promise((resolve) =>
          socket.send(text, gateway.port("beacon"), "127.0.0.1", () => socket.close(resolve)),
        );
      }

      await Promise.all([logIn("/"), logIn("/throws"), times(6, () => logIn("/denied"))]);
      await times(5, () => sendAsMeter());
      await sendAsMeter(...Array(50).fill("junk"));
      // Each process's row shows this connection or its frame once it has reported all that came before.
      (await deployment.connect("exporter")).send("go");
      await finds(/^1 task is being retried/);
      await until("the gateway's report", async () => /^7 connections/.test((await view()).members[0].cells.at(-2)));
      await until("the worker's report", async () => /1 retrying/.test((await view()).members.at(-1).cells.at(-2)));
      assert.equal(await problems(), "1 task is being retried, since a callback fails.");
      assert.deepEqual(await alarms(), [0, 0]);

      await Promise.all([
        ...["/throws", "/throws", "/invalid", "/down", "/late"].map(logIn),
        times(4, () => sendAsMeter("junk")),
        times(12, () => sendAsBeacon("junk")),
        times(12, () => sendAsBeacon("x".repeat(100))),
      ]);
      await finds(/An error has refused 6 of \d+ logins to protocol web in the last 20 s/);
      await finds(/Protocol meter has lost 54 of 64 frames .* could not be decoded or handled/);
      await finds(/Protocol beacon has lost 12 of 12 frames .* could not be decoded or handled/);
      await finds(/Protocol beacon has lost 12 of 24 frames .* over a limit/);
      assert.deepEqual(await alarms(), [1, 2]);
      assert.equal(await deployment.metric("halfsync_logins_failed_total"), 6);
      assert.equal(await deployment.metric("halfsync_frames_lost_total"), 66);
      assert.doesNotMatch(JSON.stringify(await view()), /junk|throws|127\.0\.0\.1/);

      await finds(/^1 task is being retried, since a callback fails\.$/);
      assert.deepEqual(await alarms(), [0, 0]);
    });
  }
});
