import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Deployment } from "../harness/deployment.ts";
import { until } from "../harness/until.ts";
import { APP, rawClient, request, statusesOf } from "./clients.ts";

describe("HTTP", () => {
  let deployment;
  const port = (protocol = "web") => deployment.gateway.port(protocol);
  const url = (path, protocol?) => `http://127.0.0.1:${port(protocol)}${path}`;
  const framesReceived = () => deployment.gateway.metric("halfsync_frames_received_total");
  /** Sends requests in one write, shuts down the writing side, and returns all that comes back. */
  async function halfClose(t, ...requests) {
    const client = await rawClient(t, port(), requests.join(""));
    client.socket.end();
    return client.closed;
  }
  /** As `halfClose`, without the interim response that such a client gets whenever it has waited a second. */
  const pipeline = async (t, ...requests) =>
    (await halfClose(t, ...requests)).replaceAll("HTTP/1.1 102 Processing\r\n\r\n", "");

  before(async () => {
    deployment = await Deployment.start(APP, { workers: 1 });
  });
  after(() => deployment.stop());

  test("takes any method, path and type of body", async () => {
    for (const [method, path, type, body] of [
      ["POST", "/a?b=c", "application/json; charset=utf-8", "{ not json"],
      ["PROPFIND", "/%zz", "no type at all", "<a/>"],
      ["DELETE", "//a", "multipart/form-data", "--"],
    ]) {
      const response = await fetch(url(path), { method, body, headers: { "content-type": type } });
      assert.equal(response.headers.get("x-seen"), `${method} ${path} from 127.0.0.1`);
      assert.equal(await response.text(), body);
    }
  });

  test("writes the status, repeated headers and text, and no body for HEAD", async (t) => {
    const response = await fetch(url("/cookies"));
    assert.deepEqual([response.status, response.headers.getSetCookie()], [201, ["a=1", "b=2"]]);
    assert.deepEqual([response.headers.get("content-type"), await response.text()], ["text/plain; charset=utf-8", "é"]);
    assert.match(await pipeline(t, "HEAD /cookies HTTP/1.1\r\nHost: a\r\n\r\n"), /content-length: 2\r\n.*\r\n\r\n$/s);
  });

  test("answers pipelined requests in order, each with the first message or a 204", async (t) => {
    const text = await pipeline(
      t,
      request("/sleep/50", "A"),
      request("/silent"),
      request("/twice", "B"),
      request("/", "C"),
    );
    assert.deepEqual(statusesOf(text), [200, 204, 200, 200]);
    assert.deepEqual(text.match(/(?<=\r\n\r\n)[ABC]/g), ["A", "B", "C"]);
  });

  test("only the message that became the response completes as written", async () => {
    assert.equal(await (await fetch(url("/keyed"))).text(), "answer");
    const written = (wanted) => until(wanted, () => deployment.logs.find(({ key }) => key === wanted));
    assert.deepEqual([(await written("answer")).written, (await written("extra")).written], [1, 0]);
  });

  test("answers a long pipeline whole", async (t) => {
    const bodies = Array.from({ length: 300 }, (_, index) => `<${index}>`.padEnd(index % 50 ? 0 : 100_000));
    const text = await pipeline(t, ...bodies.map((body) => request("/", body)));
    assert.deepEqual(
      text.match(/<\d+>/g),
      bodies.map((body) => body.trim()),
    );
  });

  test("closes when the client or the callback asks, and says so", async (t) => {
    for (const first of [request("/close"), request("/", "", "Connection: close\r\n"), "GET / HTTP/1.0\r\n\r\n"]) {
      const text = await (await rawClient(t, port(), first, request("/"))).closed;
      assert.deepEqual(statusesOf(text), [200]);
      assert.match(text, /connection: close/i);
    }
  });

  test("a request that is given up gets a 500, unless onError answers", async (t) => {
    const expected = {
      "/throw/up": [500],
      "/inject": [500],
      "/throw/explained": [422],
      "/throw/continue": [500, 200],
      "/raw": [500, 200],
    };
    for (const [path, statuses] of Object.entries(expected)) {
      assert.deepEqual(statusesOf(await pipeline(t, request(path), request("/"))), statuses, path);
    }
    assert.ok(deployment.logs.some((entry) => JSON.stringify(entry).includes("the header location has a line break")));
  });

  test("what cannot be a frame is refused in its turn", async (t) => {
    const chunked = "POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n";
    for (const [bad, status] of [
      ["POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 4294967296\r\n\r\n", 413],
      [`${chunked}200001\r\n${"x".repeat(2 ** 21 + 1)}`, 413],
      [`${chunked}no size\r\n`, 400],
      ["hello\r\n", 400],
      ["GET / HTTP/1.1\r\n\r\n", 400],
      [request("/", "", "host: b\r\n"), 400],
      ["GET / HTTP/1.1\r\nHost: a/b\r\n\r\n", 400],
      ["GET / HTTP/2.0\r\nHost: a\r\n\r\n", 505],
      [`${chunked.replace("1.1", "1.0")}0\r\n\r\n`, 400],
      [`${chunked.replace("chunked", "gzip, chunked")}0\r\n\r\n`, 501],
      ["CONNECT a:1 HTTP/1.1\r\nHost: a\r\n\r\n", 501],
      [request("/", "", `Cookie: ${"x".repeat(20_000)}\r\n`), 431],
    ]) {
      const client = await rawClient(t, port(), request("/sleep/20"), bad);
      assert.deepEqual(statusesOf(await client.closed), [200, status], bad.slice(0, 70));
    }
    const isTooLong = ({ protocol, why }) => protocol === "web" && why?.includes("maxFrameBytes (2097152)");
    await until("two log lines", () => deployment.logs.filter(isTooLong).length === 2);
  });

  test("a body that is too large is refused without being asked for", async (t) => {
    const head = "POST / HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: 3000000\r\n\r\n";
    assert.deepEqual(statusesOf(await (await rawClient(t, port("small"), head)).closed), [413]);
  });

  test("an offer to upgrade is ignored, and the requests behind it are answered, wherever the stream is cut", async (t) => {
    const offer = "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\n";
    const chunked = `POST /c HTTP/1.1\r\nHost: a\r\n${offer}Transfer-Encoding: chunked\r\n\r\n1\r\nC\r\n0\r\n\r\n`;
    const last = request("http://b.example/d?e", "", "Connection: close\r\n");
    const stream = request("/a", "", offer) + request("/b", "\r\n\r\nB", offer) + chunked + last;
    const cuts = [...stream.matchAll(/[\r\n]\r?(?=\n(\r|POST)|\r\n|POST)/g)].map(({ index }) => index + 1);
    for (const cut of [0, ...cuts]) {
      const client = await rawClient(t, port(), stream.slice(0, cut));
      // The pause lets the gateway read the two parts separately.
      await sleep(2);
      client.socket.write(stream.slice(cut));
      assert.deepEqual((await client.closed).match(/(?<=x-seen: POST )\S+/g), ["/a", "/b", "/c", "/d?e"], `at ${cut}`);
    }
  });

  test("raw UTF-8 in a path is encoded, and that in a header or a body is not, however the stream is cut", async (t) => {
    const type = "Content-Type: ü\r\n";
    const chunked = `POST /ö?a=ä HTTP/1.1\r\n${type}Host: a\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nü\r\n0\r\n\r\n`;
    const stream = Buffer.from(`${chunked}\r\n${request("/é", "", `${type}Connection: close\r\n`)}`);
    for (const size of [stream.length, 1]) {
      const client = await rawClient(t, port());
      client.socket.setNoDelay();
      for (let at = 0; at < stream.length; at += size) {
        await new Promise((resolve) => client.socket.write(stream.subarray(at, at + size), () => setTimeout(resolve)));
      }
      const text = Buffer.from(await client.closed, "latin1").toString();
      assert.deepEqual(text.match(/(?<=x-seen: POST )\S+|ü/g), ["/%C3%B6?a=%C3%A4", "ü", "ü", "/%C3%A9", "ü"]);
    }
  });

  test("with another codec the bodies are the messages, and neither a greeting nor a broadcast is an answer", async () => {
    const post = async (body) => (await fetch(url("/", "bodies"), { method: "POST", body })).text();
    const waiting = post("wait");
    await until("the callback to begin", () => deployment.logs.some((entry) => entry.waiting));
    assert.equal(await post("shout"), "shouted");
    assert.equal(await waiting, "tiaw");
  });

  test("clients that are destroyed at any point of a request are closed, while its callback still runs", async (t) => {
    const slow = request("/sleep/25000", "body");
    const before = await framesReceived();
    const requests = ["", slow.slice(0, 9), slow.slice(0, -2), slow, slow + slow];
    const clients = await Promise.all(requests.map((text) => rawClient(t, port(), text)));
    // So many are pipelined that the gateway stops reading this one.
    const unread = await rawClient(t, port(), slow.repeat(200));
    await until("the whole ones to be queued", async () => (await framesReceived()) === before + 3);
    const ports = [...clients, unread].map((client) => client.port);
    for (const { socket } of clients) socket.destroy();
    unread.socket.resetAndDestroy();
    const isListed = async () =>
      (await deployment.commandJson("connections")).some(({ remotePort }) => ports.includes(remotePort));
    await until("all to be closed", async () => !(await isListed()), 15_000);
  });

  test("a client that has only finished sending still gets a slow answer, after an interim one", async (t) => {
    const old = "GET /sleep/2500 HTTP/1.0\r\n\r\n";
    const texts = await Promise.all([halfClose(t, request("/sleep/2500")), halfClose(t, old)]);
    assert.deepEqual(texts.map(statusesOf), [[102, 200], [200]]);
  });

  test("a client for whom there is no room gets the refusal in a 503", async (t) => {
    await (await rawClient(t, port("small"), request("/", "in"))).sees("\r\n\r\nin");
    const response = await fetch(url("/", "small"));
    assert.deepEqual([response.status, await response.text()], [503, "full"]);
  });

  test("a gateway that stops finishes the request that it has queued, and refuses one that is half sent", async (t) => {
    const before = await framesReceived();
    const half = await rawClient(t, port(), request("/", "body").slice(0, -2));
    const whole = await rawClient(t, port(), request("/sleep/500"));
    await until("the request to be queued", async () => (await framesReceived()) > before);
    assert.equal(await deployment.gateway.stop(), 0);
    assert.deepEqual([statusesOf(await whole.closed), statusesOf(await half.closed)], [[200], [503]]);
  });
});
