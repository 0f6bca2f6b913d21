import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { Deployment } from "../harness/deployment.ts";
import { scratchFolder } from "../harness/folders.ts";
import { until } from "../harness/until.ts";

describe("an app with metrics of its own", () => {
  let deployment, process, client;
  const scrape = async () => (await fetch(`${process.httpUrl}/metrics`)).text();
  before(async () => {
    deployment = await Deployment.start(new URL("./metrics-app.ts", import.meta.url), { mode: "memory" });
    process = deployment.gateway;
    client = await deployment.connect("echo");
  });
  after(() => deployment?.stop());

  test("shows what its callbacks have counted", async () => {
    await client.ask("one");
    await client.ask("two");
    await until("the count", async () => (await process.metric("app_lines_total")) === 2);
  });

  test("loses only the metrics that clash or cannot be read, and is told which", async () => {
    const text = await scrape();
    assert.doesNotMatch(text, /^halfsync_\w+ 77$|app_broken/m);
    assert.equal(text.match(/^process_start_time_seconds /gm).length, 1);
    const leftOut = () => new Set(process.logs.flatMap(({ metric }) => metric ?? []));
    await until("the warnings", () => leftOut().size === 3);
    assert.deepEqual(
      leftOut(),
      new Set(["app_broken", "halfsync_runs_in_progress", "halfsync_queue_wait_seconds_sum"]),
    );
  });

  test("answers with the last values while the callback thread is blocked", async (t) => {
    const release = join(scratchFolder(t, {}), "release");
    client.send(`block ${release}`);
    const text = await until("the block", async () => {
      const text = await scrape();
      return !/^halfsync_callback_blocked_seconds 0$/m.test(text) && text;
    });
    assert.match(text, /^app_lines_total 2$/m);
    writeFileSync(release, "");
    assert.equal(await client.next(), "block 1");
    await until("the count", async () => (await process.metric("app_lines_total")) === 3);
  });
});
