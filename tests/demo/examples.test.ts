import assert from "node:assert/strict";
import { on, once } from "node:events";
import { readdirSync, readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { WebSocket } from "ws";
import { importModule } from "../../packages/cli/src/loader/import-module.ts";
import { startApp } from "../../packages/testing/src/index.ts";
import { scratchFolder } from "../harness/folders.ts";
import { deploy, example } from "./examples.ts";

test("the HL7 receiver stores a message once, and answers AA or AR", async (t) => {
  const inbox = scratchFolder(t);
  process.env.INBOX = inbox;
  const server = await startApp((await importModule(example("hl7.ts"))).default, {
    twice: true,
    allowErrors: true,
    waitMs: 30_000,
  });
  t.after(() => server.stop());
  const client = await server.connect("hl7");
  const message = "MSH|^~\\&|LAB|NORTH|HUB|SOUTH|20240101||ADT^A01|42|P|2.3\rPID|1||7||caf\xe9\r";

  client.send(message, "not HL7");
  const [accepted, rejected] = await client.take(2);
  assert.match(
    accepted,
    /^MSH\|\^~\\&\|HUB\|SOUTH\|LAB\|NORTH\|\d{14}\+0000\|\|ACK\|[0-9a-f]{20}\|P\|2\.3\rMSA\|AA\|42\r$/,
  );
  assert.match(rejected, /\rMSA\|AR\|\r$/);
  assert.deepEqual(
    readdirSync(inbox).map((name) => readFileSync(join(inbox, name), "latin1")),
    [message],
  );

  const numbered = (id, more = "") => message.replace("|42|", `|${id}|`) + more;
  const intact = [
    numbered("B"),
    `\xef\xbb\xbf${numbered("C")}`,
    `\r\n${numbered("D")}`,
    numbered("E", "x".repeat(2 ** 21)),
  ];
  client.write(Buffer.from(`\v${numbered("A")}\x1c\v${intact.join("\x1c\r\r\n\v\v")}\x1c\r`, "latin1"));
  const answers = await client.take(4);
  assert.deepEqual(
    answers.map((answer) => answer.split("\r")[1]),
    ["MSA|AA|B", "MSA|AA|C", "MSA|AA|D", "MSA|AA|E"],
  );
  assert.equal(new Set(answers.map((answer) => answer.split("|")[9])).size, 4);
  const stored = readdirSync(inbox).map((name) => readFileSync(join(inbox, name), "latin1"));
  assert.deepEqual(stored.sort(), [message, ...intact].sort());

  renameSync(inbox, `${inbox}-away`);
  client.send(message);
  await server.advance(5000).finally(() => renameSync(`${inbox}-away`, inbox));
  assert.match(await client.next(), /\rMSA\|AR\|42\r$/);
  assert.deepEqual(server.parked, []);
});

test("the WebSocket server refuses a bad ticket, and evicts an older login", async (t) => {
  process.env.TICKET_SECRET = "a secret for this test";
  const { ticketFor } = await importModule(example("websocket-login.ts"));
  const deployment = await deploy(t, "websocket-login.ts", { TICKET_SECRET: process.env.TICKET_SECRET });
  function open(ticket) {
    const socket = new WebSocket(`ws://127.0.0.1:${deployment.gateway.port("account")}/?ticket=${ticket}`);
    const messages = on(socket, "message", { close: ["close"] });
    return { socket, next: async () => (await messages.next()).value?.[0].toString() };
  }

  const forged = ticketFor("ada").replace(/^[^.]+/, Buffer.from("eve").toString("base64url"));
  for (const ticket of ["", forged, ticketFor("ada", Date.now() - 1)]) {
    await assert.rejects(once(open(ticket).socket, "open"), /401/);
  }

  const older = open(ticketFor("ada"));
  assert.equal(await older.next(), "Hello, ada");
  const newer = open(ticketFor("ada"));
  assert.equal(await newer.next(), "Hello, ada");
  assert.equal(await older.next(), "You have logged in elsewhere");
  assert.equal(await older.next(), undefined);
  newer.socket.send("hi");
  assert.equal(await newer.next(), "ada said: hi");
  newer.socket.close();
});
