import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { scratchFolder } from "../tests/harness/folders.ts";
import { needs } from "../tests/harness/needs.ts";

const bench = (...args) =>
  spawnSync(process.execPath, [join(import.meta.dirname, "main.ts"), ...args], { encoding: "utf8" });

const TINY = ["--rounds=1", "--seconds=0.1", "--warm-up=0.1"];

test(
  "a tiny run reports every system, and its saved samples give the chart",
  needs("redis-server", "nats-server"),
  (t) => {
    const [saved, chart] = ["run.json", "chart.svg"].map((name) => join(scratchFolder(t), name));
    const systems = "--systems=hsha,lf,memory,plain,nats,jetstream,bullmq";
    const { status, stdout, stderr } = bench("--scenarios=echo-1x1,echo-4x1", systems, ...TINY, "--save", saved);
    assert.equal(status, 0, stdout + stderr);
    const redrawn = bench("--load", saved, "--chart", chart);
    assert.equal(redrawn.status, 0, redrawn.stderr);
    const halfsync = ["halfsync HSHA", "halfsync LF", "halfsync in memory"];
    for (const label of [...halfsync, "plain Node", "core NATS", "NATS JetStream", "BullMQ job per frame"]) {
      assert.match(stdout, new RegExp(`^\\| ${label} +\\| +[\\d,.]+ \\|.* client [\\d,.]+ +\\|$`, "m"));
      assert.ok(readFileSync(chart, "utf8").includes(`>${label}</text>`), label);
    }
    for (const report of [stdout, redrawn.stdout]) assert.match(report, /^\| NATS JetStream +(\| +[\d.]+x ){2}\|$/m);
  },
);

test("Redis can be given a replica, and made to flush each write", needs("redis-server"), () => {
  const { status, stdout, stderr } = bench(
    "--scenarios=echo-4x1",
    "--systems=lf",
    "--replica",
    "--appendfsync=always",
    ...TINY,
  );
  assert.equal(status, 0, stdout + stderr);
  assert.match(stdout, /--appendfsync always .*with a replica on loopback/);
  assert.match(stdout, /^\| halfsync LF .* replica [\d,.]+/m);
});

test("the feature scenarios run against their app, and a feature's two sizes share a row of the report", () => {
  const scenarios = "--scenarios=hand-over-20,mail-burst-50,resume-behind-200,task-start";
  const { status, stdout, stderr } = bench(scenarios, "--systems=memory", ...TINY);
  assert.equal(status, 0, stdout + stderr);
  assert.match(stdout, /^\| Tasks of one message, by N clients .*\| +7 (\| +[\d,.]+ ){2}\| +70 (\| +[\d,.]+ ){2}\|$/m);
});

test("a ratio is the median of the rounds' own ratios, and a failed point is left empty", (t) => {
  const record = (system, ...figures) => ({ system, samples: figures.map((figure) => ({ figure, costs: {} })) });
  const curve = { title: "Curve", axis: "Axis", column: "Column" };
  const at = (label, ...records) => ({ scenario: { name: label, title: label, point: { curve, label } }, records });
  const scenarios = [
    at("a", record("jetstream", 10, 100, 20), record("hsha", 30, 300, 10)),
    at("b", { ...record("jetstream"), failure: "It broke." }, record("hsha", 5, 5, 5)),
  ];
  const folder = scratchFolder(t, { "run.json": JSON.stringify({ configuration: [], scenarios }) });
  const { status, stdout } = bench("--load", join(folder, "run.json"));
  assert.equal(status, 1);
  assert.match(stdout, /^\| NATS JetStream \| +3x \| +\|$/m);
  assert.match(stdout, /NATS JetStream FAILED: It broke\./);
});

test("an unknown scenario is refused in one line", () => {
  const { status, stderr } = bench("--scenarios", "ehco");
  assert.equal(status, 1);
  assert.equal(stderr, 'There is no scenario or set "ehco". --help lists them.\n');
});
