import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { Deployment } from "../harness/deployment.ts";
import { until } from "../harness/until.ts";
import { APP, closeReason, frame, rawClient, statusesOf, upgradeRequest, webSocket } from "./clients.ts";

const withVerdict = (verdict) => `/?verdict=${encodeURIComponent(JSON.stringify(verdict))}`;
const closeFrame = (code, text) => String.fromCharCode(0x88, 2 + text.length, code >> 8, code & 0xff) + text;
const afterHead = (text) => text.slice(text.indexOf("\r\n\r\n") + 4);

describe("WebSocket", () => {
  let deployment;
  const port = (protocol = "socket", index = 0) => deployment.gateway.port(protocol, index);
  async function statusOf(t, port, request) {
    const client = await rawClient(t, port, request);
    await client.sees("\r\n\r\n");
    assert.doesNotMatch(client.text, /injected/);
    return statusesOf(client.text)[0];
  }

  before(async () => {
    deployment = await Deployment.start(APP, { workers: 1, completers: 0 });
  });
  after(() => deployment.stop());

  test("a message is a frame, of any size, with no terminator", async (t) => {
    const client = await webSocket(t, port());
    const messages = ["", "é€😀", "a".repeat(126), "b".repeat(65_536), "c".repeat(2 ** 21)];
    for (const message of messages) client.socket.send(message);
    assert.deepEqual(await client.take(messages.length), messages);
  });

  test("bytes travel as binary messages", async (t) => {
    const client = await webSocket(t, port("bodies", 1));
    assert.deepEqual(await client.ask(Uint8Array.of(0, 1, 255)), Uint8Array.of(255, 1, 0).buffer);
  });

  test("a group spans transports, and each member gets its own messages in order", async (t) => {
    const [a, b] = [await webSocket(t, port()), await webSocket(t, port())];
    const tcp = await rawClient(t, port("socket", 1), "join room\nin\n");
    await Promise.all([a.ask("join room", "in"), b.ask("join room", "join side", "in"), tcp.sees("in")]);
    const said = Array.from({ length: 300 }, (_, index) => `say ${index % 3 ? "side" : "room"} ${index}`);
    const inRoom = said.filter((line) => line.includes("room"));
    tcp.socket.end(`${said.join("\n")}\n`);
    assert.deepEqual(await a.take(100), inRoom);
    assert.deepEqual(await b.take(300), said);
    assert.equal(await tcp.closed, `in\r\n${inRoom.join("\r\n")}\r\n`);
  });

  test("takes fragments and pings cut anywhere, and replies before it answers the close", async (t) => {
    const client = await rawClient(t, port());
    const frames = [frame(0x01, "ab"), frame(0x89, "p"), frame(0x80, "c"), frame(0x88, [0x0f, 0xa1])];
    client.socket.setNoDelay();
    for (const byte of Buffer.concat([Buffer.from(upgradeRequest()), ...frames])) {
      await new Promise((resolve) => client.socket.write(Buffer.of(byte), () => setTimeout(resolve)));
    }
    assert.match(await client.closed, /Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK\+xOo=\r\n/);
    assert.equal(afterHead(client.text), `\x8a\x01p\x81\x03abc${closeFrame(4001, "client")}`);
    assert.equal(await closeReason(deployment, client.port), "client");
  });

  for (const [what, code, bad] of [
    ["a length of 4 GiB", 1009, frame(0x81, "", 2 ** 32)],
    ["fragments past maxFrameBytes", 1009, Buffer.concat([frame(0x01, Buffer.alloc(2 ** 21)), frame(0x80, "x")])],
    ["text that is not UTF-8", 1007, frame(0x81, [0xff])],
    ["an unmasked frame", 1002, Buffer.of(0x81, 0)],
  ]) {
    test(`${what} closes with ${code} and a log line, after the earlier replies`, async (t) => {
      const client = await rawClient(t, port(), upgradeRequest(), frame(0x81, "ok"), bad);
      assert.equal(afterHead(await client.closed), `\x81\x02ok${closeFrame(code, "error")}`);
      assert.equal(await closeReason(deployment, client.port), "error");
      const { protocol, why } = deployment.logs.find(({ peer }) => peer === `127.0.0.1:${client.port}`);
      assert.equal(protocol, "socket");
      assert.equal(why.includes("maxFrameBytes (2097152)"), code === 1009);
    });
  }

  test("the close code tells the reason", async (t) => {
    for (const [message, closed] of [
      ["quit", "1000 server"],
      ["quit 4321", "4321 as asked"],
      ["throw", "1011 error"],
    ]) {
      const client = await webSocket(t, port());
      client.socket.send(message);
      assert.equal(await client.closed, closed);
    }
    const [older, newer] = [await webSocket(t, port()), await webSocket(t, port())];
    for (const client of [older, newer]) await client.ask("login ada", "in");
    assert.equal(await older.closed, "4000 replaced");
  });

  test("onUpgrade sees the request, picks a subprotocol, and leaves its state to the connection", async (t) => {
    const url = withVerdict({ subprotocol: "v2" });
    const client = await webSocket(t, port("guarded"), url, ["v1", "v2"]);
    assert.equal(client.socket.protocol, "v2");
    assert.deepEqual(await client.take(1), ["open"]);
    assert.deepEqual(JSON.parse(await client.ask("who")).state, { url, offered: ["v1", "v2"], version: "13" });
  });

  test("a refusal handles none of the frames that came early", async (t) => {
    const request = upgradeRequest(withVerdict({ status: 401 }));
    const client = await rawClient(t, port("guarded"), request, frame(0x81, "early"));
    assert.match(await client.closed, /^HTTP\/1.1 401 .*\r\n\r\nUnauthorized\n$/s);
  });

  test("a verdict's headers are sent, but for those that the handshake itself needs", async (t) => {
    const headers = { "WWW-Authenticate": 'Basic realm="é"', "Set-Cookie": ["a=1", "b=2"], "Content-Length": 99 };
    const sent = 'www-authenticate: Basic realm="é"\r\nset-cookie: a=1\r\nset-cookie: b=2\r\n';
    const refused = await rawClient(t, port("guarded"), upgradeRequest(withVerdict({ status: 401, headers })));
    assert.ok((await refused.closed).startsWith(`HTTP/1.1 401 Unauthorized\r\n${sent}`), refused.text);
    assert.deepEqual(refused.text.match(/content-length: \d+/gi), ["content-length: 13"]);

    const conflicting = { ...headers, connection: "close", "sec-websocket-extensions": "permessage-deflate" };
    const accepted = await rawClient(t, port("guarded"), upgradeRequest(withVerdict({ headers: conflicting })));
    await accepted.sees("open");
    assert.ok(accepted.text.startsWith(`HTTP/1.1 101 Switching Protocols\r\n${sent}Upgrade`), accepted.text);
    assert.doesNotMatch(accepted.text, /close|deflate|content-length/i);
  });

  test("a verdict that makes no sense, or an onUpgrade that throws, is a 500", async (t) => {
    const injected = "\r\nX-injected: 1";
    const statuses = [101, 200, 1e9, 401.5, null, `401${injected}`].map((status) => ({ status }));
    const subprotocols = ["v9", `v1${injected}`, {}].map((subprotocol) => ({ subprotocol }));
    const headers = [{ a: injected }, { [injected]: "a" }, injected].map((headers) => ({ status: 401, headers }));
    for (const path of [...[...statuses, ...subprotocols, ...headers].map(withVerdict), "/?verdict=throws"]) {
      const request = upgradeRequest(path, "Sec-WebSocket-Protocol: v1\r\n");
      assert.equal(await statusOf(t, port("guarded"), request), 500, path);
    }
    for (const verdict of [null, true, "yes", {}]) {
      assert.equal(await statusOf(t, port("guarded"), upgradeRequest(withVerdict(verdict))), 101);
    }
  });

  test("a page of another origin is refused unless it is listed", async (t) => {
    const expected = {
      "http://chat.example:8080": 101,
      "https://app.example": 101,
      "http://app.example": 403,
      "https://app.example:8443": 403,
      "https://chat.example.other.example": 403,
      "https://sub.chat.example": 403,
      null: 403,
      "file://": 403,
    };
    for (const [origin, status] of Object.entries(expected)) {
      assert.equal(await statusOf(t, port(), upgradeRequest("/", `Origin: ${origin}\r\n`)), status, origin);
    }
    await until("a log line", () =>
      deployment.logs.some(({ why }) => why?.includes("origin http://app.example is not")),
    );
  });

  test("a listener can list what devices send for an origin, and take their text that is not UTF-8", async (t) => {
    for (const origin of ["file://", "FILE:///", "null", "charger", ""]) {
      const request = upgradeRequest("/", `Origin: ${origin}\r\n`);
      await (await rawClient(t, port("devices"), request, frame(0x81, [0x47, 0xfc]))).sees("\x82\x02G\xfc");
    }
    assert.equal(await statusOf(t, port("devices"), upgradeRequest("/", "Origin: https://charger\r\n")), 403);
  });

  test("a request that is flawed and has only one meaning is accepted, with the frame behind it", async (t) => {
    const query = "?verdict=null";
    const plain = upgradeRequest(`/${query}`);
    const offering = (list) => upgradeRequest(`/${query}`, `Sec-WebSocket-Protocol:${list}\r\n`);
    for (const [request, path = "/", offered = []] of [
      [offering("")],
      [offering(" ocpp1.6,"), "/", ["ocpp1.6"]],
      [offering(" ,b ,, a,b\r\nSec-WebSocket-Protocol: a"), "/", ["b", "a"]],
      [upgradeRequest(`/Säule 1${query}`), "/S%C3%A4ule%201"],
      [upgradeRequest(`ws://chat.example/cp${query}`), "/cp"],
      [plain.replace(/Connection: .*\r\n/, "")],
      [plain.replace(", Upgrade", "")],
      [plain.replace(/Host: .*\r\n/, "")],
      [plain.replace("Upgrade: websocket", "upgrade:WebSocket\r\nUpgrade: websocket")],
      [plain.replaceAll("\r\n", "\n")],
      [`\r\n${plain}`],
    ]) {
      const client = await rawClient(t, port("guarded"), request, frame(0x81, "who"));
      await client.sees("}}");
      const { state } = JSON.parse(client.text.slice(client.text.indexOf("{")));
      assert.deepEqual(state, { url: path + query, offered, version: "13" }, request);
    }
  });

  test("what is no WebSocket request gets a status, and is counted", async (t) => {
    const failed = () => deployment.gateway.metric("halfsync_handshakes_failed_total", '"socket"');
    const before = await failed();
    const cases = [
      ["GET / HTTP/1.1\r\nHost: a\r\n\r\n", 426],
      [upgradeRequest().replace("Version: 13", "Version: 8"), 426],
      [upgradeRequest().replace("==", ""), 400],
      [upgradeRequest().replace("GET", "POST"), 400],
      [upgradeRequest("/", "Host: other.example\r\n"), 400],
      [upgradeRequest("/", `Cookie: ${"x".repeat(100_000)}\r\n`), 431],
      ["CONNECT a:1 HTTP/1.1\r\nHost: a\r\n\r\n", 400],
      ["\x16\x03\x01", 400],
      ["hello\r\n", 400],
    ];
    for (const [request, status] of cases) assert.equal(await statusOf(t, port(), request), status, request);
    assert.equal(await failed(), before + cases.length);
  });

  test("a client for whom there is no room gets the refusal in a 503", async (t) => {
    await webSocket(t, port("small", 1));
    const client = await rawClient(t, port("small", 1), upgradeRequest());
    assert.match(await client.closed, /^HTTP\/1.1 503 .*\r\n\r\nfull$/s);
  });

  test("a gateway that stops says so", async (t) => {
    const client = await webSocket(t, port());
    assert.equal(await deployment.gateway.stop(), 0);
    assert.equal(await client.closed, "1012 shutdown");
  });
});
