// Protocols on UDP. PORT fixes the port of `shared`, which gateways have together.
import { defineApp, defineProtocol, jsonLines, lines } from "../../packages/api/src/index.ts";

const udp = { port: 0, transport: "udp" };
const onClose = (conn, reason) => console.log(JSON.stringify({ closed: conn.remotePort, reason }));

/** Each datagram of a tracker names it. */
const tracker = defineProtocol({
  listen: [udp, { port: 0 }],
  codec: lines(),
  actor: { state: () => ({ km: 0 }) },
  state: () => ({ km: 0 }),
  onAttach: (conn) => report(conn, conn.state.km),
  onFrame(conn, line) {
    const [name, km, done] = line.split(" ");
    if (done) conn.actor.ack(done);
    if (km === "lock") return conn.actor.deliver("LOCK", { id: "lock", ttlMs: Infinity });
    if (conn.actor) return report(conn, Number(km));
    conn.state.km = Number(km);
    conn.attach(name, { exclusive: true });
  },
  onClose,
});

function report(conn, km) {
  conn.actor.state.km += km;
  conn.send(`${conn.actor.state.km} km over ${conn.transport}`);
}

const json = defineProtocol({
  listen: [udp],
  codec: jsonLines(),
  maxFrameBytes: 100,
  state: () => ({ count: 0 }),
  onFrame(conn, value) {
    if (value === "huge") conn.send("x".repeat(70_000), { key: "huge" });
    for (const each of [value].flat()) conn.send([++conn.state.count, each]);
  },
  onClose,
});

const shortIdle = defineProtocol({ ...json, idleTimeoutMs: 100 });

const port = Number(process.env.PORT);
const shared = defineProtocol({
  listen: [
    { port, transport: "udp", reusePort: true },
    { port, reusePort: true },
  ],
  codec: lines(),
  onFrame: (conn) => conn.send(conn.id.split("-")[0]),
});

export default defineApp({
  protocols: { tracker, json, shortIdle, shared },
  onCompletion: ({ key, failed }) => console.log(JSON.stringify({ key, failed: failed.length })),
});
