import type { Socket } from "node:net";
import type { Peer } from "@halfsync/broker";
import { toError } from "@halfsync/errors";
import type { Site } from "./site.ts";

/** How long a peer may take over all that comes before its first frame. */
export const HANDSHAKE_MS = 10_000;
/** A full gateway lets this many more shake hands, since only then can they be told that it is full. */
const COURTESY = 64;

/** A socket on its way to being a connection. Each stage may replace the socket, and learn more of the peer. */
export interface Arrival {
  socket: Socket;
  peer: Peer;
}

/** The sockets that are not yet connections: bounded in number and in time, and dropped when the signal aborts. */
export class Handshakes {
  readonly #site: Site;
  readonly #pending = new Set<Arrival>();

  constructor(site: Site, signal: AbortSignal) {
    this.#site = site;
    signal.addEventListener("abort", () => {
      for (const { socket } of this.#pending) socket.destroy();
    });
  }

  /** Runs a socket's stages, which throw to refuse it. They give what takes it on, which is then called. */
  async run(protocol: string, arrival: Arrival, stages: () => Promise<() => void>): Promise<void> {
    const { host, stats } = this.#site;
    const { socket } = arrival;
    if (
      this.#site.gateway().connections.size + stats.handshaking >=
      host.settings.HALFSYNC_MAX_CONNECTIONS + COURTESY
    ) {
      stats.of(protocol).refused++;
      socket.destroy();
      return;
    }
    const cut = Promise.withResolvers<never>();
    const onClose = () => cut.reject(new Error("the peer closed the connection"));
    const timer = setTimeout(() => cut.reject(new Error(`it took more than ${HANDSHAKE_MS} ms`)), HANDSHAKE_MS);
    socket.on("error", cut.reject).on("end", onClose).on("close", onClose);
    this.#pending.add(arrival);
    stats.handshaking++;
    const takeOn = await Promise.race([stages(), cut.promise]).catch((error: unknown) => {
      countFailedHandshake(this.#site, protocol, arrival.peer, toError(error).message);
      arrival.socket.destroy();
    });
    stats.handshaking--;
    this.#pending.delete(arrival);
    clearTimeout(timer);
    if (!takeOn || arrival.socket.destroyed) return;
    socket.off("error", cut.reject).off("end", onClose).off("close", onClose);
    takeOn();
  }
}

/** Scanners and health checks fail handshakes all day, so the reason is logged only at the debug level. */
export function countFailedHandshake({ host, stats }: Site, protocol: string, peer: Peer, why: string): void {
  stats.of(protocol).failedHandshakes++;
  host.log.debug({ protocol, peer: `${peer.address}:${peer.port}`, why }, "a handshake failed");
}
