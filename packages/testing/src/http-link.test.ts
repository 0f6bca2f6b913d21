import assert from "node:assert/strict";
import { test } from "node:test";
import { defineApp, http, text } from "@halfsync/api";
import { startApp } from "./index.ts";

async function start(t, protocol, options = {}) {
  const p = { listen: [{ port: 1, transport: "http" }], codec: http(), ...protocol };
  const server = await startApp(defineApp({ protocols: { p } }), { waitMs: 30_000, ...options });
  t.after(() => server.stop());
  return { server, client: await server.connect("p", { headers: { Cookie: "c" } }) };
}

const statusOf = async (client, request) => (await client.request(request)).status;

test("requests share a connection, and each gets its own response", async (t) => {
  const { client } = await start(t, {
    state: () => ({ count: 0 }),
    onOpen: (conn) => conn.send({ body: "a greeting, which answers nothing" }),
    onFrame(conn, { method, url, headers, body }) {
      if (url === "/silent") return;
      const said = `${method} ${url} ${headers.cookie} ${headers.token} ${body}`;
      conn.send({ status: 201, headers: { count: [++conn.state.count, "more"] }, body: said });
    },
  });
  const [first, silent, head] = await Promise.all([
    client.request({ url: "/a?b", headers: { Token: "t" }, body: "hi" }),
    client.request({ url: "/silent" }),
    client.request({ method: "HEAD" }),
  ]);
  const headers = { count: "1, more", "content-type": "text/plain; charset=utf-8" };
  assert.deepEqual(first, { status: 201, headers, body: Buffer.from("POST /a?b c t hi") });
  assert.deepEqual([silent.status, head.headers.count, head.body.length], [204, "2, more", 0]);
  assert.throws(() => client.write("GET /"), /use request/);
});

test("over HTTP, a codec other than http() gets the request's body", async (t) => {
  const { server, client } = await start(t, { codec: text(), onFrame: (conn, body) => conn.send(`got ${body}`) });
  assert.equal(String((await client.request({ body: "é" })).body), "got é");
  await assert.rejects((await server.connect("p", { transport: "tcp" })).request(), /needs a client with transport/);
});

test("the gateway's own answers: 500, 413, 503, and 504 on the test's clock", async (t) => {
  const protocol = {
    maxFrameBytes: 4,
    retry: (error) => error.message === "/retry" && 60_000,
    onFrame: (_conn, { url }) => assert.fail(url),
    onError: (_conn, error) => (error.message === "/drop" ? "drop" : undefined),
  };
  const { server, client } = await start(t, { ...protocol, maxConnections: 1 }, { allowErrors: true });
  assert.equal(await statusOf(await server.connect("p")), 503);
  assert.deepEqual([await statusOf(client, { url: "/drop" }), await statusOf(client, { url: "/park" })], [500, 500]);
  await assert.rejects(client.request(), /closed \(error\) before it got a response/);
  assert.equal(await statusOf(await server.connect("p"), { body: "too long" }), 413);
  await server.settle();
  const late = statusOf(await server.connect("p"), { url: "/retry" });
  await server.advance(30_000);
  assert.equal(await late, 504);
});
