import assert from "node:assert/strict";
import { test } from "node:test";
import { closeReason, get, queryOf, rawClient, request, statusesOf } from "./clients.ts";
import { deployment, port, respond } from "./sse-deployment.ts";

const verdict = (value) => queryOf(["verdict", JSON.stringify(value)]);
const AS_EVENT_SOURCE = "Accept: text/event-stream\r\n";
/** A response's events, without the gateway's own lines. */
const eventsIn = (text) => text.replace(/^.*?\r\n\r\n/s, "").replace(/^(:|retry: ).*\n/gm, "");

test("a stream has its events, comments while it is quiet, and a close when the client leaves", async (t) => {
  const client = await rawClient(t, port(), get(queryOf(["send", "a\nb"], ["id", "1"], ["send", ""])));
  await client.sees("data: \n\n: keep-alive\n: keep-alive\n");
  assert.match(client.text, /^HTTP\/1.1 200 OK\r\ncontent-type: text\/event-stream.*\r\ncache-control: no-store/);
  assert.equal(eventsIn(client.text), "id: 1\ndata: a\ndata: b\n\ndata: \n\n");
  client.socket.destroy();
  assert.equal(await closeReason(deployment, client.port), "client");
});

test("comments do not put off an idleTimeoutMs that the app has set", async (t) => {
  const client = await rawClient(t, port("shortIdle"), get("/"));
  assert.equal(await closeReason(deployment, client.port), "idle");
});

test("a body is the first frame, however it is sent", async (t) => {
  const body = "0123456789".repeat(100_000);
  const response = await fetch(`http://127.0.0.1:${port()}/`, { method: "POST", body });
  assert.match(await response.text(), /\ndata: sse got 1000000: 0123456789\n\n$/);

  const head = "POST / HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n";
  const chunked = await rawClient(t, port(), head);
  await chunked.sees("100 Continue");
  chunked.socket.end(`2\r\nab\r\n1\r\nc\r\n0\r\n\r\n${request("/", "a second request")}`);
  assert.deepEqual((await chunked.closed).match(/data: .*/g), ["data: sse got 3: abc"]);

  const halfClosed = await rawClient(t, port());
  halfClosed.socket.end(request("/", "abc"));
  assert.equal(eventsIn(await halfClosed.closed), "data: sse got 3: abc\n\n");
});

test("a body that is too long or broken ends the stream, and is no frame", async (t) => {
  const declared = "POST / HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: 1048577\r\n\r\n";
  assert.deepEqual(statusesOf(await respond(t, declared)), [413]);
  for (const body of [`100001\r\n${"x".repeat(2 ** 20 + 1)}\r\n0\r\n\r\n`, "1\r\nx\r\nno size\r\n"]) {
    const client = await rawClient(t, port(), "POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n", body);
    assert.doesNotMatch(await client.closed, /data:/);
    assert.equal(await closeReason(deployment, client.port), "error");
  }
});

test("only an allowed origin is served, and may read the stream, a refusal and a preflight", async (t) => {
  const corsOf = (text) => [statusesOf(text)[0], ...text.matchAll(/(?<=allow-(?:origin|credentials): )\S+/g)].join(" ");
  const from = (origin, path = "/?close") => get(path, `Origin: ${origin}\r\n`);
  const preflight = (origin) =>
    get("/", `Origin: ${origin}\r\nAccess-Control-Request-Headers: authorization\r\n`).replace("GET", "OPTIONS");
  for (const [text, expected, listener = 0] of [
    [get("/?close"), "200"],
    [from("https://app.example"), "200 https://app.example true"],
    [from("http://feed.example:3000"), "200 http://feed.example:3000 true"],
    [from("https://app.example", verdict({ status: 401 })), "401 https://app.example true"],
    [from("https://app.example").replace("GET", "DELETE"), "405 https://app.example true"],
    [preflight("https://app.example"), "204 https://app.example true"],
    [from("https://other.example"), "403"],
    [preflight("https://other.example"), "403"],
    [from("https://other.example"), "200 *", 1],
  ]) {
    assert.equal(corsOf(await respond(t, text, port("feed", listener))), expected, text);
  }
  assert.match(await respond(t, preflight("https://app.example")), /allow-headers: authorization\r\n/);
});

test("a 5xx reaches an EventSource as a stream that ends, and any other client as it is", async (t) => {
  const busy = verdict({ status: 503, headers: { "retry-after": 7 } });
  assert.match(
    await respond(t, get(busy, AS_EVENT_SOURCE)),
    /^HTTP\/1.1 200 .*\r\nretry: 7000\n: refused with 503\n$/s,
  );
  assert.match(await respond(t, get(busy)), /^HTTP\/1.1 503 .*retry-after: 7\r\n/s);
  const challenge = verdict({ status: 401, headers: { "www-authenticate": "Basic" } });
  assert.match(await respond(t, get(challenge, AS_EVENT_SOURCE)), /^HTTP\/1.1 401 .*www-authenticate: Basic\r\n/s);
});

test("a join in onUpgrade resumes after Last-Event-ID, and each event that it missed has its id", async (t) => {
  for (const id of ["a", "b", "c"]) await (await rawClient(t, port("room"), request("/", id))).sees(`data: ${id}\n\n`);
  const client = await rawClient(t, port("room"), get("/", "Last-Event-ID: a\r\n"));
  await client.sees("data: c\n\n");
  assert.equal(eventsIn(client.text), "id: b\ndata: b\n\nid: c\ndata: c\n\n");
});

test("a client that is replaced is told to stay away", async (t) => {
  const older = await rawClient(t, port(), get("/?user=ada&send=in"));
  await older.sees("data: in");
  await rawClient(t, port(), get("/?user=ada"));
  assert.match(await older.closed, /\nretry: 2147483647\n$/);
});
