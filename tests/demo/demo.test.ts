import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { Deployment } from "../harness/deployment.ts";
import { until } from "../harness/until.ts";
import { exchange, hex } from "./bytes.ts";
import { took } from "./smtp.ts";

let deployment;
const port = (protocol, index?) => deployment.gateway.port(protocol, index);
before(async () => {
  deployment = await Deployment.start(new URL("app.ts", import.meta.url), { workers: 1 });
});
after(() => deployment.stop());

test("echo greets, echoes and says goodbye", async () => {
  assert.match(String(await exchange(port("echo"), "é\nquit\nlate\n")), /^Welcome.*\r\né\r\nByebye\r\n$/);
});

describe("SMTP", () => {
  const ENVELOPE = "MAIL FROM:<a@example.com>\r\nRCPT TO:<b@example.com>\r\nDATA\r\n";
  const say = async (text) =>
    String(await exchange(port("smtp"), Buffer.from(text, "latin1")))
      .split("\r\n")
      .slice(1, -1);

  const BODIES = {
    "an ordinary body": ["Subject: a\r\n\r\nQUIT\r\n"],
    "an empty body": [""],
    "a bare LF before a dot line": ["a\n.\r\nMAIL FROM:<smuggled@example.com>\r\nb\n.\nc\r\n"],
    "Latin-1 bytes": ["caf\xe9 \xff\x80\r\n"],
    "dot-stuffing": ["..\r\n..a\r\n", ".\r\n.a\r\n"],
  };
  for (const [name, [sent, meant = sent]] of Object.entries(BODIES)) {
    test(`${name}, in one write with DATA, a second mail and QUIT`, async () => {
      const mail = `${ENVELOPE}${sent}.\r\n`;
      const replies = ["250 OK", "250 OK", "354 End with <CRLF>.<CRLF>", took(meant)];
      assert.deepEqual(await say(`HELO a\r\n${mail}${mail}QUIT\r\n`), [
        "250 halfsync",
        ...replies,
        ...replies,
        "221 Bye",
      ]);
    });
  }

  test("commands out of order or misspelt are refused, and the session goes on", async () => {
    const script = [
      ["MAIL FROM:<a@example.com>", 503],
      ["EHLO", 501],
      ["helo a", 250],
      ["RCPT TO:<b@example.com>", 503],
      ["MAIL FROM:a", 501],
      ["MAIL FROM:<> SIZE=10485761", 552],
      ["MAIL FROM:<> SMTPUTF8", 555],
      ["mail from: <> size=10 body=8bitmime ", 250],
      ["MAIL FROM:<>", 503],
      ["DATA", 503],
      ["RCPT TO:<>", 501],
      ...Array(100).fill(["RCPT TO:<Postmaster>", 250]),
      ["RCPT TO:<Postmaster>", 452],
      ["RSET", 250],
      ["MAIL FROM: a@example.com SIZE=10", 250],
      ["RCPT TO:b@example.com", 250],
      ["RCPT TO: b@example.com>", 501],
      ["RSET", 250],
      ["DATA", 503],
      ["VRFY b", 252],
      ["NOOP", 250],
      ["constructor", 500],
      ["", 500],
    ];
    const replies = await say(script.map(([line]) => `${line}\r\n`).join(""));
    assert.deepEqual(
      replies.map((reply, index) => [script[index][0], Number.parseInt(reply, 10)]),
      script,
    );
  });

  test("a mail past SIZE is refused, and the session goes on", async () => {
    const replies = await say(`HELO a\r\n${ENVELOPE}${"a".repeat(10 * 2 ** 20)}\r\n.\r\nQUIT\r\n`);
    assert.deepEqual(replies.slice(-2), ["552 A mail is 10485760 bytes at most", "221 Bye"]);
  });
});

describe("the GT06 tracker", () => {
  const LOGIN = "7878 0d 01 0123456789012345 0001 8cdd 0d0a";
  const LOGGED_IN = "7878 05 01 0001 d9dc 0d0a";
  const HEARTBEAT = "7878 0a 13 4004040001 000f dcee 0d0a";
  const ALIVE = "7878 05 13 000f 008f 0d0a";

  test("answers logins and heartbeats, past filler, a bad CRC and an unknown type", async () => {
    const unknown = "7979 0006 94 00 0002 7326 0d0a";
    const stream = `ff ${LOGIN} 00 ${HEARTBEAT.replace("dcee", "0000")} ${unknown} ${HEARTBEAT}`;
    assert.deepEqual(await exchange(port("tracker"), hex(stream)), hex(LOGGED_IN + ALIVE));
    assert.equal(await deployment.metric("halfsync_parked_frames"), 0);
  });

  test("a second login of a device closes its first connection", async () => {
    const first = await deployment.connect("tracker");
    first.socket.write(hex(LOGIN));
    await first.next();
    assert.deepEqual(await exchange(port("tracker"), hex(LOGIN + HEARTBEAT)), hex(LOGGED_IN + ALIVE));
    await first.closed;
    assert.equal(await deployment.gateway.metric("halfsync_connections_closed_total", "replaced"), 1);
  });
});

describe("HTTP", () => {
  const url = (path) => `http://127.0.0.1:${port("web")}${path}`;

  test("other paths and methods are refused", async () => {
    assert.equal((await fetch(url("/nothing"))).status, 404);
    assert.equal((await fetch(url("/"), { method: "POST" })).status, 405);
  });
});

test("the chat's line clients get plain lines, over TCP and over WebSocket", async (t) => {
  const terminal = await deployment.connect("chat");
  const id = (await terminal.next()).replace("Welcome ", "");
  const socket = new WebSocket(`ws://127.0.0.1:${port("chat", 1)}`);
  t.after(() => socket.close());
  const heard = [];
  socket.onmessage = ({ data }) => heard.push(data);
  const socketId = (await until("the greeting", () => heard.shift())).replace("Welcome ", "");
  while ((await terminal.next()) !== `* ${socketId} joined`);

  socket.send("a\n\x1eb");
  await until("the line", () => terminal.lines.length > 0);
  terminal.send("hello", "quit");
  assert.deepEqual(await terminal.rest(), [`${socketId}: a  b`]);
  await until("the leave", () => heard.includes(`* ${id} left`));
  assert.deepEqual(heard, [`${id}: hello`, `* ${id} left`]);
});
