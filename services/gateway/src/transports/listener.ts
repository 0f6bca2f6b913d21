import { once } from "node:events";
import { type AddressInfo, createServer, type Server } from "node:net";
import type { Listen } from "@halfsync/app";
import { cannotListen, type Host } from "@halfsync/host";
import type { Gateway } from "../connections/gateway.ts";
import { serveTcp } from "./tcp.ts";

/** The kernel caps this at `net.core.somaxconn`. */
const BACKLOG = 65_535;
const KEEPALIVE_MS = 60_000;

/** Opens one of a protocol's ports. */
export async function listen(host: Host, gateway: () => Gateway, protocol: string, options: Listen): Promise<Server> {
  const server = createServer(
    { allowHalfOpen: true, pauseOnConnect: true, noDelay: true, keepAlive: true, keepAliveInitialDelay: KEEPALIVE_MS },
    (socket) => {
      const peer = { address: socket.remoteAddress ?? "", port: socket.remotePort ?? 0 };
      serveTcp(gateway(), protocol, socket, peer);
    },
  );
  const address = host.settings.HALFSYNC_HOST;
  try {
    await once(server.listen({ host: address, port: options.port, backlog: BACKLOG }), "listening");
  } catch (error) {
    throw cannotListen(`the protocol ${protocol}`, address, options.port, error);
  }
  server.on("error", (error) => host.log.error({ protocol, error: error.message }, "cannot accept a connection"));
  const { port } = server.address() as AddressInfo;
  host.log.info({ protocol, transport: options.transport ?? "tcp", host: address, port }, "listening");
  return server;
}
