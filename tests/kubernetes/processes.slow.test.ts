// What the manifests assume of halfsync, checked on real processes outside any pod.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { readSettings } from "../../packages/host/src/settings.ts";
import { Deployment } from "../harness/deployment.ts";
import { scratchFolder } from "../harness/folders.ts";
import { needs } from "../harness/needs.ts";
import { RedisServer } from "../harness/redis.ts";
import { until } from "../harness/until.ts";
import { matchesIn } from "../status/matches.ts";
import { Manifests } from "./manifests.ts";

const APP = new URL("../status/app.ts", import.meta.url);
const TEMPLATE = "packages/cli/src/init/template";

const containerOf = ({ spec }) => spec.template.spec.containers[0];
const envOf = (deployment) => Object.fromEntries(containerOf(deployment).env.map(({ name, value }) => [name, value]));
const isSelected = (labels, { spec }) =>
  Object.entries(labels).every(([name, value]) => spec.template.metadata.labels[name] === value);

test("the ports, selectors and grace periods fit the settings and the new project", needs("kubectl"), (t) => {
  const objects = new Manifests(t).switchOn("scraping").render();
  const selected = (labels) =>
    objects.Deployment.filter((each) => isSelected(labels, each)).map((each) => each.metadata.name);
  const [[service], [monitor]] = [objects.Service, objects.PodMonitor];
  assert.deepEqual(selected(service.spec.selector), ["gateway"]);
  assert.deepEqual(
    service.spec.ports.map(({ port }) => String(port)),
    matchesIn(`${TEMPLATE}/app.ts`, /port: (\d+)/g).flat(),
  );
  assert.deepEqual(selected(monitor.spec.selector.matchLabels), ["completer", "gateway", "worker"]);
  for (const { metadata, spec } of objects.PodDisruptionBudget) {
    assert.deepEqual(selected(spec.selector.matchLabels), [metadata.name]);
  }

  for (const deployment of objects.Deployment) {
    const { args, ports, lifecycle, startupProbe, livenessProbe, readinessProbe } = containerOf(deployment);
    const settings = readSettings(envOf(deployment));
    const endpoints = [
      startupProbe.httpGet,
      livenessProbe.httpGet,
      readinessProbe.httpGet,
      ...monitor.spec.podMetricsEndpoints,
    ];
    for (const { port } of endpoints) {
      assert.equal(ports.find(({ name }) => name === port).containerPort, settings.HALFSYNC_HTTP_PORT);
    }
    const stopSeconds = (lifecycle?.preStop.sleep.seconds ?? 0) + settings.HALFSYNC_SHUTDOWN_MS / 1000;
    assert.ok(deployment.spec.template.spec.terminationGracePeriodSeconds > stopSeconds);
    assert.deepEqual([args.slice(1), envOf(deployment).APP, settings.HALFSYNC_HOST], [["$(APP)"], "app.ts", "0.0.0.0"]);
  }
});

test("each role answers its probes with and without Redis, and a gateway drains", needs("kubectl"), async (t) => {
  const redis = await RedisServer.start();
  const deployment = new Deployment(APP, redis);
  t.after(() => Promise.all([deployment.stop(), redis.stop()]));
  const hsha = new Manifests(t).render().Deployment;
  const { Deployment: lf, PodMonitor, ScaledObject } = new Manifests(t).switchOn("lf", "scraping", "scaling").render();
  const onLoopback = { HALFSYNC_HOST: "127.0.0.1", HALFSYNC_HTTP_PORT: "0" };
  const pods = [...hsha, lf.at(-1)].map((each) => {
    const container = containerOf(each);
    return { container, process: deployment.spawn(container.args[0], { ...envOf(each), ...onLoopback }) };
  });
  assert.deepEqual(
    pods.map(({ process }) => process.role),
    ["completer", "gateway", "worker", "lf"],
  );
  async function allAnswer(probe, status) {
    for (const { container, process } of pods) {
      const url = process.httpUrl + container[probe].httpGet.path;
      await until(`${status} from the ${probe} of ${process.role}`, async () => (await fetch(url)).status === status);
    }
  }
  await Promise.all(pods.map(({ process }) => process.ready()));
  for (const probe of ["startupProbe", "livenessProbe", "readinessProbe"]) await allAnswer(probe, 200);

  const { gateway } = deployment;
  const scraped = await (await fetch(gateway.httpUrl + PodMonitor[0].spec.podMetricsEndpoints[0].path)).text();
  const { query } = ScaledObject[0].spec.triggers[0].metadata;
  const [, queues] = /queue=~"(.*?)"/.exec(query);
  assert.match(scraped, new RegExp(`^halfsync_queue_age_seconds\\{queue="${queues}"\\} 0$`, "m"));

  await redis.child.stop();
  await allAnswer("readinessProbe", 503);
  for (const probe of ["startupProbe", "livenessProbe"]) await allAnswer(probe, 200);
  await redis.start();
  await allAnswer("readinessProbe", 200);

  const clients = [];
  while (clients.length < 200) clients.push(await deployment.connect("echo"));
  assert.equal(await clients.at(-1).ask("before"), "before");
  const stoppedAt = performance.now();
  const exited = gateway.stop();
  await clients[0].closed;
  assert.equal(await clients.at(-1).ask("during"), "during");
  await Promise.all(clients.map(({ closed }) => closed));
  assert.ok(performance.now() - stoppedAt > 1900, "it closes 100 connections a second");
  assert.equal(await exited, 0);
  assert.deepEqual(
    await Promise.all(deployment.running("completer", "worker", "lf").map((each) => each.stop())),
    [0, 0, 0],
  );
});

test("the scaler's query gives one age, of this namespace's input and actors", needs("kubectl", "promtool"), (t) => {
  const { ScaledObject } = new Manifests(t).edit("namespace: halfsync", "namespace: live").switchOn("scaling").render();
  const expr = ScaledObject[0].spec.triggers[0].metadata.query;
  const gateway = (namespace, instance, isUp, ages) => {
    const labels = `namespace="${namespace}",job="${namespace}/halfsync",instance="${instance}"`;
    const series = (name, more, value) => ({ series: `halfsync_${name}{${labels}${more}}`, values: `${value}x12` });
    const queues = Object.entries(ages).map(([queue, age]) => series("queue_age_seconds", `,queue="${queue}"`, age));
    return [series("broker_up", "", Number(isUp)), ...queues];
  };
  const gives = (values, ...gateways) => ({
    interval: "10s",
    input_series: gateways.flat(),
    promql_expr_test: [{ expr, eval_time: "2m", exp_samples: values.map((value) => ({ labels: "{}", value })) }],
  });
  const ages = { "input-v1-echo": 2, "actors-v1-echo": 3, "completions-v1": 50 };
  const cutOff = gateway("live", "c", false, { "input-v1-echo": 60 });
  const staging = gateway("staging", "d", true, { "input-v1-echo": 70 });
  const tests = [
    gives([3], gateway("live", "a", true, ages), gateway("live", "b", true, ages), cutOff, staging),
    gives([0], gateway("live", "a", true, { "input-v1-echo": 0 })),
    gives([], cutOff, staging),
  ];
  const file = join(scratchFolder(t, { "tests.yml": JSON.stringify({ tests }) }), "tests.yml");
  const { status, stdout, stderr } = spawnSync("promtool", ["test", "rules", file], { encoding: "utf8" });
  assert.equal(status, 0, stdout + stderr);
});
