import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { Child, freePort } from "../harness/child.ts";
import { Deployment } from "../harness/deployment.ts";
import { ROOT, scratchFolder } from "../harness/folders.ts";
import { needs } from "../harness/needs.ts";
import { RedisServer } from "../harness/redis.ts";
import { until } from "../harness/until.ts";
import { matchesIn, namesIn } from "./matches.ts";

const APP = new URL("./app.ts", import.meta.url);
const scrape = async (process) => (await fetch(`${process.httpUrl}/metrics`)).text();

function assertPromtool(args, input?) {
  const { status, stdout, stderr } = spawnSync("promtool", args, { input, encoding: "utf8" });
  assert.equal(status, 0, stdout + stderr);
}

test("the alert rules pass their unit tests", needs("promtool"), () => {
  assertPromtool(["test", "rules", join(import.meta.dirname, "alerts.yml")]);
});

describe("a deployment in each mode", () => {
  let redis, hsha, lf, processes;
  before(async () => {
    redis = await RedisServer.start(["--maxmemory", "100mb"]);
    hsha = await Deployment.start(APP, { workers: 1, redis });
    lf = await Deployment.start(APP, { mode: "lf", workers: 1, redis });
    processes = [...hsha.processes, ...lf.processes];
  });
  after(() => Promise.all([hsha?.stop(), lf?.stop(), redis.stop()]));

  test("exposes each role's basic metrics from the start, at 0", async () => {
    const zeros = {
      gateway: ["connections", "frames_received_total", "parked_frames"],
      worker: ["frames_handled_total"],
      completer: ["completions_handled_total"],
      lf: ["frames_handled_total", "completions_handled_total"],
    };
    for (const process of processes) {
      const text = await scrape(process);
      for (const name of zeros[process.role]) assert.match(text, new RegExp(`^halfsync_${name}(\\{.*\\})? 0$`, "m"));
    }
    assert.match(await scrape(lf.workers[0]), /^halfsync_lf_leader [01]$/m);
  });

  test("passes promtool's check in each role", needs("promtool"), async () => {
    for (const process of processes) assertPromtool(["check", "metrics"], await scrape(process));
  });

  test("has the metrics that the manual lists, and all that the alerts use", async () => {
    const text = (await Promise.all(processes.map(scrape))).join("\n");
    const exposed = [...text.matchAll(/^# TYPE (halfsync_\w+) (\w+)$/gm)].map(([, name, type]) => [name, type]);
    const listed = matchesIn("docs/reference/metrics.md", /^\| `(halfsync_\w+)` \| (\w+)/gm);
    assert.deepEqual(Object.fromEntries(listed), Object.fromEntries(exposed));
    for (const name of namesIn("infra/prometheus/alerts.yml", /(halfsync_\w+)/g)) {
      assert.match(text, new RegExp(`^${name}[{ ]`, "m"));
    }
  });

  test("gives Prometheus data for each query of the dashboard, and no alert", needs("prometheus"), async (t) => {
    const job = (job_name, { processes }) => ({
      job_name,
      static_configs: [{ targets: processes.map(({ httpUrl }) => new URL(httpUrl).host) }],
    });
    const config = {
      global: { scrape_interval: "1s", evaluation_interval: "1s" },
      rule_files: [join(ROOT, "infra/prometheus/alerts.yml")],
      scrape_configs: [job("hsha", hsha), job("lf", lf)],
    };
    const address = `127.0.0.1:${await freePort()}`;
    // Registered first, so that Prometheus has ended before its folder is removed.
    t.after(() => prometheus.kill());
    const cwd = scratchFolder(t, { "prometheus.yml": JSON.stringify(config) });
    const args = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", `--web.listen-address=${address}`];
    const prometheus = new Child("prometheus", args, { cwd });
    const clients = await Promise.all([hsha.connect("echo"), lf.connect("echo")]);
    const traffic = setInterval(() => clients.map((client) => client.send("keyed")), 50);
    t.after(() => clearInterval(traffic));

    async function values(query) {
      const url = `http://${address}/api/v1/query?${new URLSearchParams({ query })}`;
      const answer = await (await fetch(url)).json();
      assert.equal(answer.status, "success", `${query}: ${answer.error}`);
      return answer.data.result.map(({ value }) => Number(value[1]));
    }

    await prometheus.until("it is ready", () => /Server is ready/.test(prometheus.output));
    const { panels } = JSON.parse(readFileSync(join(ROOT, "infra/grafana/dashboard.json"), "utf8"));
    const queries = panels.flatMap(({ targets }) => targets.map(({ expr }) => expr));
    assert.ok(queries.length >= panels.length);
    for (const query of queries) {
      await until(query, async () => (await values(query.replaceAll("$__rate_interval", "1m"))).some(Number.isFinite));
    }
    await until("no alert is even pending", async () => (await values("ALERTS")).length === 0);

    await Promise.all([hsha.workers[0].stop(), lf.workers[0].stop()]);
    const each = 'ALERTS{alertname="HalfsyncNoWorker",job="hsha"} or ALERTS{alertname="HalfsyncNoLeader",job="lf"}';
    await until("each mode has its own alert, and no other", async () => {
      return (await values(each)).length === 2 && (await values("ALERTS")).length === 2;
    });
  });

  test("still answers a scrape when Redis is frozen, with what it last saw", async () => {
    await hsha.add("worker");
    (await hsha.connect("echo")).send("poison");
    await until("a frame is parked", async () => (await hsha.metric("halfsync_parked_frames")) === 1);
    redis.child.signal("SIGSTOP");
    const text = await scrape(hsha.gateway);
    assert.match(text, /^halfsync_broker_up 0$/m);
    assert.match(text, /^halfsync_parked_frames 1$/m);
  });
});
