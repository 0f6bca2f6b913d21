import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import { LineClient } from "../harness/client.ts";
import { scratchFolder } from "../harness/folders.ts";
import { Halfsync } from "../harness/role.ts";

const app = (protocol = "", rest = "") => `
import { defineApp, defineProtocol, lines } from "halfsync";
const echo = defineProtocol({ listen: [{ port: 0 }], codec: lines(), onFrame: (conn, line: string) => conn.send(line), ${protocol} });
export default defineApp({ protocols: { echo }, ${rest} });
`;

function run(t, source, env = {}, role = "start", files = {}) {
  const process = new Halfsync([role, join(scratchFolder(t, { "app.ts": source, ...files }), "app.ts")], env);
  t.after(() => process.kill());
  return process;
}

async function assertRefused(process, pattern) {
  assert.equal(await process.exited, 1);
  const plain = process.lines.filter((line) => !line.startsWith("{"));
  assert.equal(plain.length, 1, process.output);
  assert.match(plain[0], pattern);
}

const UNREACHABLE_REDIS = { REDIS_URL: "redis://127.0.0.1:1" };

for (const [name, source, env, role, pattern] of [
  ["a bad number", app(), { HALFSYNC_HTTP_PORT: "http" }, "start", /HALFSYNC_HTTP_PORT must be a whole number/],
  [
    "a prefix that would break the keys' hash tag",
    app(),
    { HALFSYNC_PREFIX: "a}b" },
    "start",
    /HALFSYNC_PREFIX must be/,
  ],
  ["no REDIS_URL", app(), {}, "worker", /worker role needs REDIS_URL/],
  ["a syntax error", "export default {", UNREACHABLE_REDIS, "worker", /Cannot load .*app\.ts/],
  ["a missing import", 'import "./absent";', {}, "start", /Cannot load .*absent/],
  ["no default export", "export const app = 1;", {}, "start", /protocols.*defineApp|defineApp.*protocols/],
  ["a misspelt callback", app("onFram() {}"), UNREACHABLE_REDIS, "gateway", /protocols\.echo: .*"onFram"/],
  ["a codec that was not called", app("codec: lines"), {}, "start", /protocols\.echo\.codec: expected a codec/],
  [
    "a failing onStart",
    app("", "onStart() { throw new Error('no\\ndatabase'); }"),
    UNREACHABLE_REDIS,
    "lf",
    /onStart.*no database/,
  ],
]) {
  test(`${name} gives one clear line`, (t) => assertRefused(run(t, source, env, role), pattern));
}

test("a missing module gives one clear line", () =>
  assertRefused(new Halfsync(["start", "absent.ts"]), /no module at/));

test("a taken port gives one clear line", async (t) => {
  const server = createServer().listen(0, "127.0.0.1");
  t.after(() => server.close());
  await once(server, "listening");
  const { port } = server.address();
  await assertRefused(run(t, app(`listen: [{ port: ${port} }]`)), new RegExp(`${port} for the protocol echo.*in use`));
  await assertRefused(run(t, app(), { HALFSYNC_HTTP_PORT: String(port) }), /HALFSYNC_HTTP_PORT.*in use/);
});

test("an app starts despite a BOM, CRLF, an enum, a CommonJS package and untidy settings", async (t) => {
  const source = `\uFEFFimport { Tone } from "./tone";\nawait 0;${app("onOpen: (conn) => conn.send(Tone.Warm)")}`;
  const files = { "tone.ts": 'export enum Tone { Warm = "hello" }', "package.json": '{ "type": "commonjs" }' };
  const env = { HALFSYNC_HTTP_PORT: " 0\r", HALFSYNC_LOG_LEVEL: "INFO", REDIS_URL: "" };
  const process = await run(t, source.replaceAll("\n", "\r\n"), env, "start", files).ready();
  const client = await LineClient.connect(process.port("echo"));
  assert.equal(await client.next(), "hello");
  assert.equal(await process.stop("SIGINT"), 0);
  assert.deepEqual(await client.rest(), []);
});

test("a role with no Redis is alive, but not ready", async (t) => {
  const process = run(t, app(), UNREACHABLE_REDIS, "gateway");
  await process.logged(/serving metrics/);
  const statuses = ["healthz", "readyz", "metrics"].map(
    async (path) => (await fetch(`${process.httpUrl}/${path}`)).status,
  );
  assert.deepEqual(await Promise.all(statuses), [200, 503, 200]);
});
