import assert from "node:assert/strict";
import { hostname } from "node:os";
import { test } from "node:test";
import { Deployment } from "../harness/deployment.ts";
import { untilStatus } from "../harness/status.ts";
import { APP, untilFindings } from "./findings.ts";

for (const [mode, role] of Object.entries({ hsha: "worker", lf: "lf" })) {
  test(`status names the ${role} whose release throws, and one with another framing`, async (t) => {
    const deployment = await Deployment.start(APP, { mode, workers: 1 });
    t.after(() => deployment.stop());
    const bad = await deployment.add(role, { RELEASE: "bad" });
    const clients = await Promise.all(Array.from({ length: 200 }, () => deployment.connect("echo")));
    let sent = 0;
    const traffic = setInterval(() => clients[sent++ % clients.length].send("hello"), 50);
    t.after(() => clearInterval(traffic));
    const { problem } = await untilStatus(deployment, "the finding", ({ findings }) =>
      findings.find(({ code }) => code === "bad-worker"),
    );
    assert.equal(problem, `Callbacks fail on ${role} ${hostname()} (pid ${bad.pid}), and succeed elsewhere.`);
    clearInterval(traffic);
    await bad.stop();
    await untilFindings(deployment, []);

    const other = await deployment.add(role, { RELEASE: "other" });
    const { findings } = await untilFindings(deployment, ["app-mismatch"]);
    assert.match(findings[0].problem, new RegExp(`^Protocol echo differs in framing .*pid ${other.pid}\\)\\.$`));
    assert.equal(await deployment.metric("halfsync_app_mismatch"), 1);
    await other.stop();
    assert.equal(await deployment.metric("halfsync_app_mismatch"), 0);
  });
}
