import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { scratchFolder } from "../tests/harness/folders.ts";
import { needs } from "../tests/harness/needs.ts";

const bench = (...args) =>
  spawnSync(process.execPath, [join(import.meta.dirname, "main.ts"), ...args], { encoding: "utf8" });

test("a tiny run reports every system and draws the chart", needs("redis-server", "nats-server"), (t) => {
  const chart = join(scratchFolder(t), "chart.svg");
  const { status, stdout, stderr } = bench("--scenarios=echo-1x1", "--rounds=1", "--seconds=0.1", "--chart", chart);
  assert.equal(status, 0, stdout + stderr);
  const halfsync = ["halfsync HSHA", "halfsync LF", "halfsync in memory"];
  for (const label of [...halfsync, "plain Node", "NATS", "NATS JetStream", "BullMQ job per frame"]) {
    assert.match(stdout, new RegExp(`^\\| ${label} +\\| +[\\d,.]+ \\|.* client [\\d,.]+ +\\|$`, "m"));
    assert.ok(readFileSync(chart, "utf8").includes(`>${label}</text>`), label);
  }
  assert.match(stdout, /halfsync HSHA \/ NATS JetStream +\| +[\d,.]+x \| at least 0\.5x +\| (met|missed)/);
  assert.match(stderr, /\[7\/7, /);
});

test("a name that is not known gets one line that says so", () => {
  const { status, stderr } = bench("--scenarios", "ehco");
  assert.equal(status, 1);
  assert.equal(stderr, 'There is no scenario or set "ehco". --help lists them.\n');
});
