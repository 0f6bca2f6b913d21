import { execFile } from "node:child_process";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { connect } from "node:net";
import { connect as connectTls } from "node:tls";
import { promisify } from "node:util";
import { LineClient } from "../harness/client.ts";
import { until } from "../harness/until.ts";

export const APP = new URL("app.ts", import.meta.url);

/** Runs a program on some input, and returns what it prints. */
export async function run(program, args, input: string | Buffer = "") {
  const running = promisify(execFile)(program, args.map(String), { encoding: "latin1", maxBuffer: 2 ** 24 });
  running.child.stdin.on("error", () => {}).end(input);
  return (await running).stdout;
}

export async function tlsClient(options) {
  const socket = connectTls({ host: "127.0.0.1", servername: "localhost", ...options });
  await once(socket, "secureConnect");
  return new LineClient(socket);
}

/** A socket that sends exactly what it is given, and gathers what comes back as Latin-1. */
export async function rawClient(t, port, ...parts) {
  const socket = connect({ port, host: "127.0.0.1" }).setEncoding("latin1");
  t.after(() => socket.destroy());
  await once(socket, "connect");
  const closed = new Promise((resolve) => socket.on("close", () => resolve(client.text)));
  const client = {
    socket,
    port: socket.localPort,
    text: "",
    /** Resolves with all that came. */
    closed,
    sees: (text) => until(`${JSON.stringify(text)} to arrive`, () => client.text.includes(text)),
  };
  socket.on("error", () => {}).on("data", (text) => (client.text += text));
  if (parts.length > 0) socket.write(Buffer.concat(parts.map((part) => Buffer.from(part))));
  return client;
}

export const statusesOf = (text) => [...text.matchAll(/HTTP\/1\.1 (\d+)/g)].map(([, status]) => Number(status));

export const request = (path, body = "", headers = "") =>
  `POST ${path} HTTP/1.1\r\nHost: a\r\n${headers}Content-Length: ${body.length}\r\n\r\n${body}`;

/** With the key that RFC 6455 uses as its example. */
export const upgradeRequest = (path = "/", headers = "") =>
  `GET ${path} HTTP/1.1\r\nHost: chat.example:5556\r\nUpgrade: websocket\r\nConnection: keep-alive, Upgrade\r\n` +
  `Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Version: 13\r\n${headers}\r\n`;

/** A client's frame, masked with zeros. `first` is its first byte; `length` may claim more than there is. */
export function frame(first, payload, length = payload.length) {
  const head = Buffer.alloc(length < 126 ? 6 : 14);
  head.set([first, 0x80 | (length < 126 ? length : 127)]);
  if (length >= 126) head.writeBigUInt64BE(BigInt(length), 2);
  return Buffer.concat([head, Buffer.from(payload)]);
}

/** Node's own WebSocket. */
export async function webSocket(t, port, path = "/", subprotocols = []) {
  const socket = new WebSocket(`ws://127.0.0.1:${port}${path}`, subprotocols);
  const messages = [];
  socket.binaryType = "arraybuffer";
  socket.onmessage = ({ data }) => messages.push(data);
  t.after(() => socket.close());
  const closed = once(socket, "close").then(([{ code, reason }]) => `${code} ${reason}`);
  await until("the WebSocket to open", () => socket.readyState !== WebSocket.CONNECTING);
  const take = async (count) => {
    await until(`${count} messages`, () => messages.length >= count);
    return messages.splice(0, count);
  };
  const ask = async (...sent) => {
    for (const message of sent) socket.send(message);
    return (await take(1))[0];
  };
  return { socket, closed, take, ask };
}

/** A UDP socket of its own, which hears only from the port. */
export async function udpClient(t, port) {
  const socket = createSocket("udp4");
  const datagrams = [];
  socket.on("message", (bytes) => datagrams.push(String(bytes))).on("error", () => {});
  t.after(() => socket.close());
  socket.connect(port, "127.0.0.1");
  await once(socket, "connect");
  const send = (...sent) => {
    for (const datagram of sent) socket.send(datagram);
  };
  const take = async (count) => {
    await until(`${count} datagrams`, () => datagrams.length >= count);
    return datagrams.splice(0, count);
  };
  const ask = async (...sent) => {
    send(...sent);
    return (await take(1))[0];
  };
  return { port: socket.address().port, datagrams, send, take, ask };
}

/** The reason that `onClose` got for the client on this port. */
export async function closeReason(deployment, port) {
  return (await until("onClose", () => deployment.logs.find((entry) => entry.closed === port))).reason;
}

export const get = (path, headers = "") => `GET ${path} HTTP/1.1\r\nHost: feed.example\r\n${headers}\r\n`;
export const queryOf = (...pairs) => `/?${new URLSearchParams(pairs)}`;
