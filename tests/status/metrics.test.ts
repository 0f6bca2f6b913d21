import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { until } from "../harness/until.ts";
import { scrape, startBothModes } from "./both-modes.ts";
import { matchesIn, namesIn } from "./matches.ts";

describe("a deployment in each mode", () => {
  let redis, hsha, lf, processes, stop;
  before(async () => {
    ({ redis, hsha, lf, processes, stop } = await startBothModes());
  });
  after(() => stop?.());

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

  test("has the metrics that the manual lists, and all that the alerts use", async () => {
    const text = (await Promise.all(processes.map(scrape))).join("\n");
    const exposed = [...text.matchAll(/^# TYPE (halfsync_\w+) (\w+)$/gm)].map(([, name, type]) => [name, type]);
    const listed = matchesIn("docs/reference/metrics.md", /^\| `(halfsync_\w+)` \| (\w+)/gm);
    assert.deepEqual(Object.fromEntries(listed), Object.fromEntries(exposed));
    for (const name of namesIn("infra/prometheus/alerts.yml", /(halfsync_\w+)/g)) {
      assert.match(text, new RegExp(`^${name}[{ ]`, "m"));
    }
  });

  test("still answers a scrape when Redis is frozen, with what it last saw", async () => {
    (await hsha.connect("echo")).send("poison");
    await until("a frame is parked", async () => (await hsha.metric("halfsync_parked_frames")) === 1);
    redis.child.signal("SIGSTOP");
    const text = await scrape(hsha.gateway);
    assert.match(text, /^halfsync_broker_up 0$/m);
    assert.match(text, /^halfsync_parked_frames 1$/m);
  });
});
