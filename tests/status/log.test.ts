import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { Deployment } from "../harness/deployment.ts";
import { scratchFolder } from "../harness/folders.ts";

const APP = `
  import { defineApp, jsonLines } from "halfsync";
  const echo = { listen: [{ port: 0 }], codec: jsonLines(), onFrame: (conn, n) => conn.send(n), onError: () => "drop" };
  export default defineApp({ protocols: { echo } });`;

for (const mode of ["hsha", "lf"]) {
  test(`3,000 undecodable frames are a few log lines and a count, in ${mode}`, async (t) => {
    const deployment = await Deployment.start(join(scratchFolder(t, { "app.ts": APP }), "app.ts"), {
      mode,
      workers: 1,
      completers: 0,
    });
    t.after(() => deployment.stop());
    const client = await deployment.connect("echo");
    client.send(Array(3000).fill("{ not json"));
    assert.equal(await client.ask("7"), "7");

    const [worker] = deployment.workers;
    const suppressed = await worker.metric("halfsync_log_lines_suppressed_total");
    await worker.stop();
    const lines = worker.logs.filter(({ code }) => code === "HS_BAD_FRAME");
    assert.equal(
      lines.reduce((sum, { leftOut = 1 }) => sum + leftOut, 0),
      3000,
    );
    assert.ok(suppressed > 2900 && worker.output.length < 100_000);
  });
}
