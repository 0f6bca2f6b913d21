import assert from "node:assert/strict";
import { test } from "node:test";
import { Counter, Gauge, Histogram, Registry } from "prom-client";
import { COLLECT_MS, MetricsCollector } from "./metrics-collector.ts";

/** Gives the lines of a scrape that are not comments. */
function samplerOf(registry) {
  const collector = new MetricsCollector(registry, { warn: assert.fail });
  return async () => (await collector.collect()).flatMap((text) => text.match(/^\w.*$/gm) ?? []);
}

test("a slow collect holds up no other metric, is not called twice at once, and shows once it has ended", async (t) => {
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const registry = new Registry();
  let query = Promise.withResolvers();
  const collect = t.mock.fn(async () => slow.set(await query.promise));
  const slow = new Gauge({ name: "slow", help: "Slow.", registers: [registry], collect });
  new Gauge({ name: "fast", help: "Fast.", registers: [registry] }).set(1);
  const samples = samplerOf(registry);
  const scrape = async () => {
    const answer = samples();
    await new Promise(setImmediate);
    t.mock.timers.tick(COLLECT_MS);
    return answer;
  };

  assert.deepEqual([await scrape(), await scrape(), collect.mock.callCount()], [["fast 1"], ["fast 1"], 1]);
  query.resolve(5);
  query = Promise.withResolvers();
  await new Promise(setImmediate);
  assert.deepEqual([await scrape(), collect.mock.callCount()], [["slow 5", "fast 1"], 2]);
});

test("an OpenMetrics registry is written in Prometheus's text format, with its default labels", async () => {
  const registry = new Registry(Registry.OPENMETRICS_CONTENT_TYPE);
  registry.setDefaultLabels({ team: "a" });
  const options = { help: "Help.", registers: [registry], enableExemplars: true };
  new Counter({ name: "jobs_total", ...options }).inc({ value: 2, exemplarLabels: { trace: "t" } });
  new Histogram({ name: "wait", buckets: [], ...options }).observe({ value: 1e-7, exemplarLabels: { trace: "t" } });
  assert.deepEqual(await samplerOf(registry)(), [
    'jobs_total{team="a"} 2',
    'wait_bucket{le="+Inf",team="a"} 1',
    'wait_sum{team="a"} 1e-7',
    'wait_count{team="a"} 1',
  ]);
});

test("any text may be a label, and a label that would break the scrape costs only its metric", async () => {
  const registry = new Registry();
  const gauge = (name) => new Gauge({ name, help: "Help.", labelNames: ["device"], registers: [registry] });
  gauge("text").set({ device: 'é"\\\r\n}' }, 1);
  gauge("list").set({ device: ['"'] }, 1);
  const collector = new MetricsCollector(registry, { warn() {} });
  assert.deepEqual(await collector.collect(), [
    '# HELP text Help.\n# TYPE text gauge\ntext{device="é\\"\\\\\r\\n}"} 1',
  ]);
});
