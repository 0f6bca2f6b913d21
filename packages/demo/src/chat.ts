import { type Conn, defineProtocol, lines } from "halfsync";

/** A line break inside a WebSocket message would let it forge a line, and an escape would reach others' terminals. */
const CONTROL_CHARACTERS = /[^\P{Cc}\t]/gu;

const others = (conn: Conn<string>) => conn.to({ group: "lobby", except: conn.id });

/** One room. Try it: `nc 127.0.0.1 5555`, beside a browser at http://127.0.0.1:8080. */
export const chat = defineProtocol({
  listen: [{ port: 5555 }, { port: 5556, transport: "websocket" }],
  codec: lines(),
  refusal: "* the room is full",
  idleTimeoutMs: Infinity,
  onOpen(conn) {
    conn.send(`Welcome ${conn.id}`);
    conn.join("lobby");
    others(conn).send(`* ${conn.id} joined`);
  },
  onFrame(conn, line, frame) {
    if (line === "quit") return conn.close();
    // A key asks for a completion, which the app's `onCompletion` reports to the sender.
    const options = line.startsWith("!") ? { key: frame.id } : undefined;
    others(conn).send(`${conn.id}: ${line.replace(CONTROL_CHARACTERS, " ")}`, options);
  },
  onClose(conn) {
    others(conn).send(`* ${conn.id} left`);
  },
});
