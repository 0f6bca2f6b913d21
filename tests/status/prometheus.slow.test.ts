import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { Child, freePort } from "../harness/child.ts";
import { ROOT, scratchFolder } from "../harness/folders.ts";
import { needs } from "../harness/needs.ts";
import { until } from "../harness/until.ts";
import { scrape, startBothModes } from "./both-modes.ts";

function assertPromtool(args, input?) {
  const { status, stdout, stderr } = spawnSync("promtool", args, { input, encoding: "utf8" });
  assert.equal(status, 0, stdout + stderr);
}

test("the alert rules pass their unit tests", needs("promtool"), () => {
  assertPromtool(["test", "rules", join(import.meta.dirname, "alerts.yml")]);
});

describe("a deployment in each mode", () => {
  let hsha, lf, processes, stop;
  before(async () => {
    ({ hsha, lf, processes, stop } = await startBothModes());
  });
  after(() => stop?.());

  test("passes promtool's check in each role", needs("promtool"), async () => {
    for (const process of processes) assertPromtool(["check", "metrics"], await scrape(process));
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
});
