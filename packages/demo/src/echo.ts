import { defineProtocol, lines } from "halfsync";

/** Try it: `nc 127.0.0.1 3333`. */
export const echo = defineProtocol({
  listen: [{ port: 3333 }],
  codec: lines(),
  refusal: "Too many clients. Try again later.",
  onOpen(conn) {
    conn.send("Welcome to halfsync. Each line comes back; quit ends it.");
  },
  onFrame(conn, line) {
    if (line !== "quit") return conn.send(line);
    conn.send("Byebye");
    conn.close();
  },
});
