// The manual's own example, with the real SDK and its instrumentation of pg, in real processes.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { Postgres } from "../demo/postgres.ts";
import { Deployment } from "../harness/deployment.ts";
import { ROOT, scratchFolder } from "../harness/folders.ts";
import { needs } from "../harness/needs.ts";
import { until } from "../harness/until.ts";

/** Writes each block of the page that begins with its file's name, and returns the app's path. */
function writeExample(t) {
  const blocks = readFileSync(join(ROOT, "docs/monitoring.md"), "utf8").matchAll(/^```js\n\/\/ (\S+)\n(.*?)^```/gms);
  const files = Object.fromEntries(blocks.map(([, name, code]) => [name, code]));
  const folder = scratchFolder(t, { ...files, "package.json": '{ "type": "module" }' });
  symlinkSync(join(ROOT, "node_modules"), join(folder, "node_modules"));
  return join(folder, "app.ts");
}

/** Takes spans as a collector does, over OTLP in JSON. */
async function startCollector(t) {
  const spans = [];
  const server = createServer(async (request, response) => {
    const { resourceSpans } = await json(request);
    spans.push(...resourceSpans.flatMap(({ scopeSpans }) => scopeSpans.flatMap((scope) => scope.spans)));
    response.end("{}");
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close());
  const env = {
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${server.address().port}`,
    OTEL_EXPORTER_OTLP_PROTOCOL: "http/json",
    OTEL_METRICS_EXPORTER: "none",
    OTEL_LOGS_EXPORTER: "none",
  };
  return { spans, env };
}

test(
  "a query's span descends from the request that caused it, whether to the app or to /v1",
  needs("postgres"),
  async (t) => {
    const postgres = await new Postgres().create();
    t.after(() => postgres.remove());
    await postgres.query("CREATE TABLE orders (id text PRIMARY KEY, body jsonb)");
    const { spans, env } = await startCollector(t);
    const deployment = await Deployment.start(writeExample(t), {
      mode: "lf",
      workers: 1,
      env: { ...env, PORT: "0", DATABASE_URL: postgres.url, HALFSYNC_API_TOKEN: "token" },
    });
    t.after(() => deployment.stop());

    const { gateway } = deployment;
    const caller = "2b".repeat(8);
    async function post(url, traceId, body) {
      const traceparent = `00-${traceId}-${caller}-01`;
      const headers = { traceparent, authorization: "Bearer token", "content-type": "application/json" };
      assert.ok((await fetch(url, { method: "POST", headers, body: JSON.stringify(body) })).ok);
    }
    const [direct, throughApi] = ["1a".repeat(16), "3c".repeat(16)];
    await post(`http://127.0.0.1:${gateway.port("orders")}/`, direct, { item: 1 });
    await post(`${gateway.httpUrl}/v1/post`, throughApi, { to: { actor: "warehouse" }, message: { item: 2 } });
    await until("both orders", async () => (await postgres.query("SELECT * FROM orders")).length === 2);
    await deployment.workers[0].stop();

    function queryIn(traceId) {
      const traced = spans.filter((span) => span.traceId === traceId);
      const pathOf = ({ name, parentSpanId }) =>
        parentSpanId === caller ? [name] : [...pathOf(traced.find(({ spanId }) => spanId === parentSpanId)), name];
      return traced.filter(({ name }) => name.startsWith("pg.query")).map(pathOf);
    }
    assert.deepEqual(queryIn(direct), [["orders onFrame", "orders actor.onMessage", "pg.query:INSERT postgres"]]);
    assert.deepEqual(queryIn(throughApi), [["orders actor.onMessage", "pg.query:INSERT postgres"]]);
  },
);
