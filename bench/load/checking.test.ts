import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import net from "node:net";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { WebSocketServer } from "ws";
import * as dialects from "./dialects.ts";
import { echo, paced } from "./echo.ts";
import { room } from "./room.ts";
import { syslog } from "./syslog.ts";
import { Trial } from "./trial.ts";

/** Each wraps a connection's `send`, and corrupts its tenth reply. By then a client has reused each of its request slots. */
const faults = {
  wrong: (send) => (text, number) => send(number === 10 ? `${text.slice(0, -1)}!` : text),
  repeated: (send) => (text, number) => [text, ...(number === 10 ? [text] : [])].map(send),
  lost: (send) => (text, number) => number === 10 || send(text),
  reordered(send) {
    let held;
    return (text, number) => {
      if (number === 10) held = text;
      else [text, ...(number === 11 ? [held] : [])].map(send);
    };
  },
};

/** Gives the fault each reply with its number. */
function withFault(fault, send) {
  const reply = fault((text) => send(text));
  let number = 0;
  return (text) => reply(text, ++number);
}

function lineServer(fault, answer = (line) => line) {
  const members = [];
  return net.createServer({ noDelay: true }, (socket) => {
    members.push(withFault(fault, (text) => socket.write(`${text}\r\n`)));
    socket.write("hello\r\n");
    createInterface({ input: socket })
      .on("error", () => socket.destroy())
      .on("line", (line) => members.map((send) => send(answer(line))));
  });
}

function webSocketServer(fault) {
  const server = http.createServer();
  new WebSocketServer({ server }).on("connection", (client) => {
    const send = withFault(fault, (text) => client.send(text));
    client.on("error", () => client.terminate()).send("hello");
    client.on("message", (message) => {
      client.ping("in between");
      send(String(message));
    });
  });
  return server;
}

const clients = {
  echo: [echo(1, 4), dialects.lines, lineServer],
  paced: [paced(1, 1000), dialects.lines, lineServer],
  room: [room(3, 4), dialects.lines, lineServer],
  websocket: [echo(1, 4, 200), dialects.websocket, webSocketServer],
  syslog: [syslog(4), dialects.lines, (fault) => lineServer(fault, (line) => `1|${line}|${line}`)],
};

async function drive(t, load, dialect, server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  const trial = new Trial({ ports: [server.address().port], dialect, processes: {}, warmUpSeconds: 0, seconds: 60 });
  // The measuring ends by a count that is well past the fault, and not by the clock.
  trial.measure = async () => {
    while (trial.done < 100) await trial.wait(0.005);
    return { figure: trial.done, costs: {} };
  };
  return trial.run(load);
}

for (const [name, [load, dialect, serve]] of Object.entries(clients)) {
  test(`the ${name} client accepts right replies`, async (t) => {
    const faultless = (send) => send;
    assert.ok((await drive(t, load, dialect, serve(faultless))).figure >= 100);
  });

  for (const [kind, fault] of Object.entries(faults)) {
    test(`the ${name} client rejects a ${kind} reply`, async (t) => {
      await assert.rejects(drive(t, load, dialect, serve(fault)), /wrong, repeated or reordered/);
    });
  }
}

test("the HTTP client rejects another body, and another status", async (t) => {
  const answering = (statusCode) =>
    http.createServer((_, response) => Object.assign(response, { statusCode }).end("hello"));
  await assert.rejects(drive(t, echo(1, 1), dialects.http, answering(200)), /wrong, repeated or reordered/);
  await assert.rejects(drive(t, echo(1, 1), dialects.http, answering(503)), /Expected a 200/);
});
