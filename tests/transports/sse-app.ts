// Streams of events. PORT fixes the port of `feed`, so that a gateway can take another's place.
import { defineApp, defineProtocol, text } from "../../packages/api/src/index.ts";

const print = (fields) => console.log(JSON.stringify(fields));

/** The query says what to do: `verdict` is returned, each `send` is a message with the `id` beside it, and so on. */
const feed = defineProtocol({
  listen: [
    {
      port: Number(process.env.PORT ?? 0),
      transport: "sse",
      origins: ["https://app.example"],
      reusePort: true,
      pingIntervalMs: 50,
    },
    { port: 0, transport: "sse", origins: ["*"] },
  ],
  codec: text(),
  maxFrameBytes: 2 ** 20,
  state: () => ({ query: "", lastId: "" }),
  onUpgrade(conn, { url, headers }) {
    const { searchParams, search } = new URL(url, "http://host");
    conn.state = { query: search, lastId: headers["last-event-id"] ?? "" };
    return JSON.parse(searchParams.get("verdict") ?? "null");
  },
  onOpen(conn) {
    const query = new URLSearchParams(conn.state.query);
    const ids = query.getAll("id");
    for (const [at, message] of query.getAll("send").entries()) conn.send(message, { id: ids[at] });
    if (query.has("count")) {
      const next = Number(conn.state.lastId.slice(query.get("count").length)) + 1;
      conn.send(`after ${conn.state.lastId}`, { id: `${query.get("count")}${next}` });
    }
    if (query.has("user")) conn.bind(query.get("user"), { exclusive: true });
    if (query.has("close")) conn.close();
  },
  onFrame(conn, body) {
    conn.send(`${conn.transport} got ${body.length}: ${body.slice(-10)}`);
    conn.close();
  },
  onClose: (conn, reason) => print({ closed: conn.remotePort, reason }),
});

const small = defineProtocol({
  listen: [{ port: 0, transport: "sse" }],
  codec: text(),
  maxConnections: 1,
  refusal: "full",
  onOpen: (conn) => conn.send("in"),
});

const shortIdle = defineProtocol({
  listen: [{ port: 0, transport: "sse", pingIntervalMs: 20 }],
  codec: text(),
  idleTimeoutMs: 200,
  onClose: feed.onClose,
});

/** A body is said to the room, with itself for its id. */
const room = defineProtocol({
  listen: [{ port: 0, transport: "sse" }],
  codec: text(),
  history: { size: 10, ttlMs: 600_000 },
  onUpgrade: (conn, { headers }) => conn.join("all", { after: headers["last-event-id"] }),
  onFrame: (conn, body) => conn.to({ group: "all" }).send(body, { id: body }),
});

export default defineApp({ protocols: { room, feed, small, shortIdle } });
