import assert from "node:assert/strict";
import { test } from "node:test";
import { ROOT } from "../harness/folders.ts";
import { needs } from "../harness/needs.ts";
import { Stack } from "./stack.ts";
import { assertChatWorks, underEchoLoad } from "./traffic.ts";

const docker = needs("docker");
const running = async (stack) => (await stack.containers()).map(({ Service }) => Service).sort();

test("docker compose up --scale worker=3", docker, async (t) => {
  const stack = new Stack(t, ROOT, [3333, 5555, 9464], { HALFSYNC_API_TOKEN: "from-the-shell" });
  await stack.build();
  await stack.up("--scale", "worker=3");
  const echo = await stack.port("gateway", 3333);
  const inGateway = (...command) => stack.compose("exec", "-T", "gateway", ...command);

  await t.test("starts every role but lf", async () => {
    const expected = ["completer", "gateway", "prometheus", "redis", "worker", "worker", "worker"];
    assert.deepEqual(await running(stack), expected);
  });

  await t.test("serves the chat, with completions", async () => assertChatWorks(await stack.port("gateway", 5555)));

  await t.test("serves echo from all three workers, and Prometheus lists each", () =>
    underEchoLoad(echo, () =>
      stack.untilSeries('sum by (instance) (halfsync_frames_handled_total{job="worker"}) > 0', 3),
    ),
  );

  await t.test("runs as a plain user, with the token passed on", async () => {
    assert.equal(await inGateway("whoami"), "node");
    assert.equal(await inGateway("printenv", "HALFSYNC_API_TOKEN"), "from-the-shell");
  });

  await t.test("answers halfsync status, and serves the status page", async () => {
    const { members } = JSON.parse(await inGateway("halfsync", "status", "--json"));
    assert.deepEqual(members.map(({ role }) => role).sort(), ["completer", "gateway", "worker", "worker", "worker"]);
    const page = await fetch(`http://127.0.0.1:${await stack.port("gateway", 9464)}/`);
    assert.match(await page.text(), /<title>halfsync/);
  });

  await t.test("has Prometheus load the alert rules", async () => {
    const rules = await fetch(`http://127.0.0.1:${await stack.port("prometheus", 9090)}/api/v1/rules`);
    assert.match(await rules.text(), /HalfsyncNoWorker/);
  });

  await t.test("loses nothing when Redis restarts", () => underEchoLoad(echo, () => stack.compose("restart", "redis")));

  await t.test("loses nothing when every worker is killed", () =>
    underEchoLoad(echo, async () => {
      await stack.compose("kill", "worker");
      await stack.up("--scale", "worker=5", "worker");
    }),
  );

  await t.test("has five workers as five targets", () => stack.untilSeries('up{job="worker"} == 1', 5));

  await t.test("stops with every role exiting by itself", async () => {
    const roles = ["gateway", "worker", "completer"];
    await stack.compose("stop", ...roles);
    const exitCodes = (await stack.containers("--all", ...roles)).map(({ ExitCode }) => ExitCode);
    assert.deepEqual(exitCodes, Array(7).fill(0));
  });
});

test("docker compose up --scale lf=3 lf", docker, async (t) => {
  const stack = new Stack(t, ROOT, [3333, 5555]);
  await stack.build();
  await stack.up("--scale", "lf=3", "lf");

  await t.test("starts no worker and no completer", async () => {
    assert.deepEqual(await running(stack), ["gateway", "lf", "lf", "lf", "prometheus", "redis"]);
  });

  await t.test("serves the chat, with completions", async () => assertChatWorks(await stack.port("gateway", 5555)));

  await t.test("serves echo from all three members", async () =>
    underEchoLoad(await stack.port("gateway", 3333), () =>
      stack.untilSeries('sum by (instance) (halfsync_frames_handled_total{job="lf"}) > 0', 3),
    ),
  );
});
