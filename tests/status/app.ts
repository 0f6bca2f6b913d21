import { defineApp, defineProtocol, lines, syslog } from "../../packages/api/src/index.ts";

const isOtherRelease = process.env.RELEASE === "other";
const isBadRelease = process.env.RELEASE === "bad";
const RETRY_MS = { outage: 120_000, "fail often": 20 };

/** An echo, but for a few lines that each name a way to go wrong. */
const echo = defineProtocol({
  listen: [{ port: isOtherRelease ? 1 : 0 }],
  codec: isOtherRelease ? syslog() : lines(),
  timeoutMs: 120_000,
  retry: (error) => (isBadRelease ? 100 : (RETRY_MS[error.message] ?? false)),
  onError: (_conn, error) => (error.code === "HS_BAD_FRAME" ? "drop" : "continue"),
  onFrame(conn, line, frame) {
    if (isBadRelease) throw new Error("a bad release");
    if (line in RETRY_MS || line === "poison") throw new Error(line);
    if (line === "crash") process.exit(1);
    if (line === "block") Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
    conn.send(line, line === "keyed" ? { key: frame.id } : undefined);
  },
});

export default defineApp({ protocols: { echo }, onCompletion() {} });
