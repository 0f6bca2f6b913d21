// The manual against the code. Metrics are compared in metrics.test.ts, which has processes to scrape.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { parseRedisUrl } from "../../packages/broker-redis/src/connection/url.ts";
import { ERRORS } from "../../packages/errors/src/index.ts";
import { readSettings, SETTING_NAMES } from "../../packages/host/src/settings.ts";
import { Deployment } from "../harness/deployment.ts";
import { ROOT } from "../harness/folders.ts";
import { RedisServer, withRedis } from "../harness/redis.ts";
import { until } from "../harness/until.ts";
import { matchesIn, namesIn } from "./matches.ts";

test("each setting is listed with its default", () => {
  const defaults = readSettings({});
  assert.deepEqual(
    Object.fromEntries(matchesIn("docs/reference/settings.md", /^\| `([A-Z_]+)` \| `?(.*?)`? \|/gm)),
    Object.fromEntries(SETTING_NAMES.map((name) => [name, String(defaults[name] ?? "none")])),
  );
});

test("each form of REDIS_URL is understood", () => {
  const urls = matchesIn("docs/reference/settings.md", /\| `(redis\S+)` \|$/gm).flat();
  const topologies = urls.map((url) => parseRedisUrl(url.replace(/\/tls\/\w+\.pem/g, import.meta.filename)).topology);
  assert.deepEqual(new Set(topologies), new Set(["single", "sentinel", "cluster"]));
});

test("each error is listed with its meaning", () => {
  assert.deepEqual(Object.fromEntries(matchesIn("docs/reference/errors.md", /^\| `(HS_\w+)` \| (.*?) \|/gm)), ERRORS);
});

test("each alert has a runbook", () => {
  const alerts = namesIn("infra/prometheus/alerts.yml", /alert: (\w+)/g);
  assert.deepEqual(namesIn("docs/operating.md", /^### (Halfsync\w+)$/gm), alerts);
});

test("each finding of halfsync status is listed", () => {
  const files = readdirSync(join(ROOT, "packages/status/src")).filter((file) => !file.endsWith(".test.ts"));
  const codesIn = (file) => namesIn(`packages/status/src/${file}`, /(?:critical|warning)\)?\(\s*"([a-z-]+)"/g);
  const codes = new Set(files.flatMap((file) => [...codesIn(file)]));
  assert.deepEqual(namesIn("docs/operating.md", /^\| `([a-z-]+)` \|[^|]*\|$/gm), codes);
});

test("the ACL is enough for every role, and for the status", async (t) => {
  const server = await RedisServer.start();
  const rule = matchesIn("docs/operating.md", /^ACL (SETUSER .*)$/gm)[0][0].split(" ");
  await withRedis(server.url, (redis) => redis.call("ACL", rule));
  const env = { REDIS_URL: server.url.replace("//", "//halfsync:PASSWORD@"), HALFSYNC_PREFIX: "halfsync" };
  t.after(() => server.stop());
  const deployment = await Deployment.start(new URL("./app.ts", import.meta.url), { workers: 1, redis: server, env });
  t.after(() => deployment.stop());

  const client = await deployment.connect("echo");
  client.send("poison");
  assert.equal(await client.ask("keyed"), "keyed");
  await until("the completion", () => deployment.metric("halfsync_completions_handled_total"));
  assert.match((await deployment.command("status")).output, /1 frame is parked/);
  assert.deepEqual(await withRedis(server.url, (redis) => redis.call("ACL", "LOG")), []);
});
