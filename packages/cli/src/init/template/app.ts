import { defineApp, defineProtocol, lines } from "halfsync";

const echo = defineProtocol({
  listen: [{ port: 4000 }],
  codec: lines(),
  state: () => ({ count: 0 }),
  onOpen(conn) {
    conn.send("Welcome");
  },
  onFrame(conn, line) {
    if (line === "quit") return conn.close();
    conn.state.count++;
    conn.send(`${conn.state.count}: ${line}`);
  },
});

export default defineApp({ protocols: { echo } });
