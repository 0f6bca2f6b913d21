import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { Deployment } from "../harness/deployment.ts";
import { scratchFolder } from "../harness/folders.ts";
import { until } from "../harness/until.ts";
import { frame, rawClient, request, upgradeRequest } from "./clients.ts";

const APP = `
  import { defineApp, lines } from "halfsync";
  const listen = ["tcp", "websocket", "http"].map((transport) => ({ port: 0, transport }));
  const limited = (rateLimit) => ({ listen, rateLimit, codec: lines(), onFrame: (conn, line) => conn.send(line.trim()) });
  export default defineApp({
    protocols: {
      frames: limited({ frames: 10, perMs: 100 }),
      bytes: limited({ bytes: 80_000, perMs: 100 }),
      hourly: limited({ frames: 1, perMs: 3_600_000 }),
    },
  });`;

/** In the order of the listeners: what opens a connection, and what makes a frame of some text. */
const TRANSPORTS = [
  ["TCP", "", (text) => `${text}\n`],
  ["WebSocket", upgradeRequest(), (text) => frame(0x81, text)],
  ["HTTP", "", (text) => request("/", text)],
];

describe("rateLimit", { concurrency: true }, () => {
  let deployment;
  const folder = scratchFolder({ after }, { "app.ts": APP });
  before(async () => {
    deployment = await Deployment.start(join(folder, "app.ts"), {
      workers: 1,
      completers: 0,
      env: { HALFSYNC_API_TOKEN: "token" },
    });
  });
  after(() => deployment.stop());

  for (const [index, [transport, opening, frameOf]] of TRANSPORTS.entries()) {
    for (const limit of ["frames", "bytes"]) {
      test(`slows a flood over ${transport} to its ${limit}, and drops nothing`, async (t) => {
        // Either limit allows 100 of these a second. One period and one read of 64 KiB may come early.
        const texts = Array.from({ length: 100 }, (_, at) => `<${at}>`);
        const flood = texts.map((text) => frameOf(text.padEnd(8000)));
        const startedAt = performance.now();
        const client = await rawClient(t, deployment.gateway.port(limit, index), opening, ...flood);
        await client.sees("<99>");
        assert.ok(performance.now() - startedAt > 700);
        assert.deepEqual(client.text.match(/<\d+>/g), texts);
      });
    }

    test(`leaves one connection over ${transport} unread, while another is answered`, async (t) => {
      const port = deployment.gateway.port("hourly", index);
      const limited = await rawClient(t, port, opening, frameOf("<first>"), frameOf("<second>"));
      await limited.sees("<first>");
      limited.socket.write(frameOf("<unread>"));
      await (await rawClient(t, port, opening, frameOf("<other>"))).sees("<other>");
      assert.doesNotMatch(limited.text, /unread/);

      const url = `${deployment.gateway.httpUrl}/v1/connections?protocol=hourly`;
      const { connections } = await (await fetch(url, { headers: { authorization: "Bearer token" } })).json();
      const { framesPerSecond, bytesPerSecond } = connections.find(({ remotePort }) => remotePort === limited.port);
      assert.ok(framesPerSecond >= 0 && bytesPerSecond >= framesPerSecond);
      await until("the pause to be counted", () => deployment.gateway.metric("halfsync_paused_connections"));
    });
  }
});
