import { defineApp, defineProtocol, jsonLines, lines } from "../../packages/api/src/index.ts";

const VERDICTS = { "/": undefined, "/denied": { status: 401 }, "/invalid": { status: 200 }, "/down": { status: 503 } };

/** The path says how the login goes. */
const web = defineProtocol({
  listen: [{ port: 0, transport: "websocket" }],
  codec: lines(),
  timeoutMs: 3000,
  onUpgrade(_conn, { url: path }) {
    if (path === "/late") return new Promise(() => {});
    if (path in VERDICTS) return VERDICTS[path];
    throw new Error("a bad release");
  },
  onFrame() {},
});

const meter = defineProtocol({
  listen: [{ port: 0 }],
  codec: jsonLines(),
  onError: () => "drop",
  onFrame: (conn, reading) => conn.send(reading),
});

const beacon = defineProtocol({
  listen: [{ port: 0, transport: "udp" }],
  codec: jsonLines(),
  maxFrameBytes: 64,
  onFrame() {},
});

const exporter = defineProtocol({
  listen: [{ port: 0 }],
  codec: lines(),
  retry: () => 120_000,
  onFrame: (conn) => conn.startTask("export"),
  tasks: {
    export() {
      throw new Error("the database is away");
    },
  },
});

export default defineApp({ protocols: { web, meter, beacon, exporter } });
