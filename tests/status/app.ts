import { defineApp, defineProtocol, lines } from "../../packages/api/src/index.ts";

/** An echo, but for a few lines that each name a way to go wrong. */
const echo = defineProtocol({
  listen: [{ port: 0 }],
  codec: lines(),
  timeoutMs: 120_000,
  retry: (error) => (error.message === "outage" ? 120_000 : false),
  onError: () => "continue",
  onFrame(conn, line, frame) {
    if (line === "outage" || line === "poison") throw new Error(line);
    if (line === "block") Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
    conn.send(line, line === "keyed" ? { key: frame.id } : undefined);
  },
});

export default defineApp({ protocols: { echo }, onCompletion() {} });
