import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import { createServer as createTlsServer } from "node:tls";
import { LineClient } from "../harness/client.ts";
import { Deployment } from "../harness/deployment.ts";
import { until } from "../harness/until.ts";

const APP = new URL("dial-app.ts", import.meta.url);

/** A server that speaks first, and notes the most connections that it ever had at once. */
export async function startServer(t, { port = 0, tls } = {}) {
  const peers = [];
  const seen = { most: 0 };
  const onSocket = (socket) => {
    peers.push(new LineClient(socket));
    seen.most = Math.max(seen.most, peers.filter((peer) => !peer.isClosed).length);
    socket.write("banner\n");
  };
  const server = tls ? createTlsServer(tls, onSocket) : createServer(onSocket);
  await once(server.listen(port, "127.0.0.1"), "listening");
  t.after(() => server.close());
  return Object.assign(seen, {
    port: server.address().port,
    /** Waits for the connection of this index to be served. */
    async peer(index, name = "plain") {
      const peer = await until(`connection ${index}`, () => peers[index]);
      assert.deepEqual(await peer.take(2), [`hello ${server.address().port} ${name}`, "got banner"]);
      return peer;
    },
  });
}

export async function deploy(t, dial, options) {
  const env = { DIAL: JSON.stringify({ host: "127.0.0.1", ...dial }) };
  const deployment = await Deployment.start(APP, { workers: 1, completers: 0, env, ...options });
  t.after(() => deployment.stop());
  return deployment;
}

export const diallingGateway = (deployment) =>
  until("a gateway to dial", () =>
    deployment.running("gateway").find(({ logs }) => logs.some(({ msg }) => msg === "dialled")),
  );
