import { defineApp, defineProtocol, lines } from "halfsync";

const print = (event) => console.log(JSON.stringify(event));

const counter = defineProtocol({
  listen: [{ port: 0 }],
  codec: lines(),
  state: () => ({ frames: 0 }),
  onOpen(conn) {
    conn.join("all");
    conn.send(conn.id);
  },
  async onFrame(conn, line, frame) {
    const [verb, argument] = line.split(" ");
    conn.state.frames++;
    // This tells a test which process has the frame.
    if (verb === "wait") print({ waiting: frame.id, frames: conn.state.frames });
    if (verb === "wait") await new Promise((resolve) => setTimeout(resolve, Number(argument)));
    if (verb === "tell") conn.to({ group: "all", except: conn.id }).send("told", { key: argument });
    if (verb === "large") conn.send("x".repeat(Number(argument)));
    conn.send(`${conn.state.frames} ${line.slice(0, 20)}`);
  },
  onClose: (conn, reason) => print({ closed: conn.id, reason, frames: conn.state.frames }),
});

const newer = defineProtocol({ listen: [{ port: 0 }], codec: lines(), onFrame: (conn) => conn.send(`${process.pid}`) });

export default defineApp({
  protocols: process.env.IS_OLD_RELEASE ? { counter } : { counter, newer },
  onCompletion({ key, written, failed, sender }, server) {
    server.to({ connection: sender }).send(`completed ${key} written=${written} failed=${failed}`);
  },
});
