// One protocol for each way that a listener can be set up. CERTS names the folder that `certificates.ts` fills.
import { setTimeout as sleep } from "node:timers/promises";
import { defineApp, defineProtocol, http, lines, raw } from "../../packages/api/src/index.ts";

const file = (name) => `${process.env.CERTS}/${name}`;
const tls = { cert: file("live/server.crt"), key: file("live/server.key") };
const hasCerts = process.env.CERTS !== undefined;
const ifCerts = (...listeners) => (hasCerts ? listeners : []);
const print = (fields) => console.log(JSON.stringify(fields));

/** Echoes, but for a few commands. */
const echo = {
  codec: lines(),
  maxFrameBytes: 2 ** 21,
  retry: () => false,
  onFrame(conn, line) {
    const [command, argument] = line.split(" ");
    const { remoteAddress, remotePort, transport, tls } = conn;
    if (command === "who") conn.send(JSON.stringify({ remoteAddress, remotePort, transport, tls, state: conn.state }));
    else if (command === "join") conn.join(argument);
    else if (command === "say") conn.to({ group: argument }).send(line);
    else if (command === "login") conn.bind(argument, { exclusive: true });
    else if (command === "quit") conn.close(argument && { code: Number(argument), reason: "as asked" });
    else if (command === "throw") throw new Error("as asked");
    else conn.send(line);
  },
  onClose: (conn, reason) => print({ closed: conn.remotePort, reason }),
};

const stream = defineProtocol({
  ...echo,
  listen: [
    { port: 0 },
    { port: 0, proxyProtocol: true },
    ...ifCerts(
      { port: 0, tls },
      { port: 0, tls, proxyProtocol: true },
      { port: 0, tls: { ...tls, ca: file("ca.crt") } },
      { port: 0, tls: { ...tls, minVersion: "TLSv1" } },
    ),
  ],
  refusal: "full",
});

const mail = defineProtocol({
  ...echo,
  listen: [{ port: 0, tls: hasCerts ? { ...tls, startTls: true } : undefined }],
  onOpen: (conn) => conn.send("220 ready"),
  onFrame(conn, line) {
    if (line.startsWith("EHLO")) return conn.write(Buffer.from("250-hello\r\n250 STARTTLS\r\n"));
    if (line !== "STARTTLS") return echo.onFrame(conn, line);
    conn.send("220 go ahead");
    conn.startTls();
  },
});

const socket = defineProtocol({
  ...echo,
  listen: [
    { port: 0, transport: "websocket", origins: ["HTTPS://App.Example:443/"] },
    { port: 0 },
    ...ifCerts(
      { port: 0, transport: "websocket", tls, proxyProtocol: true },
      { port: 0, transport: "sse", tls, proxyProtocol: true },
    ),
  ],
});

const guarded = defineProtocol({
  ...echo,
  listen: [{ port: 0, transport: "websocket" }],
  onUpgrade(conn, request) {
    const verdict = new URL(request.url, "ws://host").searchParams.get("verdict");
    conn.state = { url: request.url, offered: request.subprotocols, version: request.headers["sec-websocket-version"] };
    return JSON.parse(verdict);
  },
  onOpen: (conn) => conn.send("open"),
});

const web = defineProtocol({
  listen: [{ port: 0, transport: "http" }, ...ifCerts({ port: 0, transport: "http", tls, proxyProtocol: true })],
  codec: http(),
  maxFrameBytes: 2 ** 21,
  state: () => ({ requests: 0 }),
  retry: () => false,
  async onFrame(conn, { method, url, headers, body }) {
    const [, command, argument] = url.split("/");
    const seen = { "x-seen": `${method} ${url} from ${conn.remoteAddress}`, "x-count": ++conn.state.requests };
    if (command === "sleep") await sleep(Number(argument));
    if (command === "silent") return;
    if (command === "keyed") for (const key of ["answer", "extra"]) conn.send({ body: key }, { key });
    if (command === "throw") throw new Error(argument);
    if (command === "raw") return conn.write(Buffer.from("no response"));
    if (command === "inject") return conn.send({ headers: { location: "/\r\nx-injected: 1" } });
    if (command === "cookies") return conn.send({ status: 201, headers: { "Set-Cookie": ["a=1", "b=2"] }, body: "é" });
    conn.send({ headers: { ...seen, "content-type": headers["content-type"] }, body });
    if (command === "twice") conn.send({ status: 418 });
    if (command === "close") conn.close();
  },
  onError(conn, error) {
    if (error.message === "explained") conn.send({ status: 422 });
    if (error.message === "continue") return "continue";
  },
});

const bodies = defineProtocol({
  listen: [
    { port: 0, transport: "http" },
    { port: 0, transport: "websocket" },
  ],
  codec: raw(),
  onOpen(conn) {
    conn.join("all");
    if (conn.transport === "http") conn.send("a greeting");
  },
  async onFrame(conn, bytes) {
    if (String(bytes) === "shout") conn.to({ group: "all" }).send("shouted");
    if (String(bytes) === "wait") {
      print({ waiting: true });
      await sleep(500);
    }
    conn.send(bytes.reverse());
  },
});

/** Has room for one connection. */
const small = defineProtocol({
  ...echo,
  listen: [
    { port: 0, transport: "http" },
    { port: 0, transport: "websocket" },
  ],
  maxConnections: 1,
  refusal: "full",
});

/** Accepts the odd origins and the invalid UTF-8 that devices send. */
const devices = defineProtocol({
  ...echo,
  listen: [{ port: 0, transport: "websocket", origins: ["file://", "null", "charger"], allowInvalidUtf8: true }],
  codec: lines({ encoding: "latin1" }),
});

/** Gives up on a callback quickly. */
const shortTimeout = defineProtocol({ ...small, maxConnections: undefined, timeoutMs: 300, onUpgrade() {} });

export default defineApp({
  protocols: { stream, mail, socket, guarded, web, bodies, small, devices, shortTimeout },
  onCompletion: ({ key, written }) => print({ key, written: written.length }),
});
