import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { describe, test } from "node:test";
import { Deployment } from "../harness/deployment.ts";
import { needs } from "../harness/needs.ts";
import { until } from "../harness/until.ts";

describe("an app with metrics of its own", () => {
  test("passes promtool's check", needs("promtool"), async (t) => {
    const deployment = await Deployment.start(new URL("./metrics-app.ts", import.meta.url), { mode: "memory" });
    t.after(() => deployment.stop());
    await (await deployment.connect("echo")).ask("one");
    await until("the count", () => deployment.metric("app_lines_total"));
    const input = await (await fetch(`${deployment.gateway.httpUrl}/metrics`)).text();
    const { status, stderr } = spawnSync("promtool", ["check", "metrics"], { input, encoding: "utf8" });
    assert.equal(status, 0, stderr);
  });
});
