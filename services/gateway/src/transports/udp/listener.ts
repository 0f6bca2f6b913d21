import type { Listen } from "@halfsync/app";
import { cannotListen } from "@halfsync/host";
import { sleep } from "@halfsync/host/clock";
import type { TransportContext } from "../context.ts";
import { watchKernelDrops } from "./kernel-drops.ts";
import { Peers } from "./peers.ts";
import { UdpPort } from "./port.ts";

/** The part of the gateway's limits on connections and input that each UDP listener has, on top of them. */
const OWN_SHARE = 1 / 4;
/** How long a port that is handed over waits for the answers to what it has read. */
const HAND_OVER_MS = 1000;
const TICK_MS = 10;
const OVERRUN = "they came faster than the gateway read them; a larger net.core.rmem_max rides out longer bursts";

/** Opens one of a protocol's UDP ports. Once `draining` aborts, it closes as soon as its peers can do without it. */
export async function listenUdp(
  context: TransportContext,
  protocol: string,
  { port: wanted, reusePort = false }: Listen,
  draining: AbortSignal,
): Promise<void> {
  const { log, settings } = context.host;
  const { HALFSYNC_HOST: host, HALFSYNC_MAX_CONNECTIONS: most } = settings;
  const stats = context.stats.of(protocol);
  const { maxConnections = Math.ceil(most * OWN_SHARE) } = context.gateway().protocols.get(protocol)?.protocol ?? {};
  const limits = {
    peers: Math.min(most, maxConnections),
    inputBytes: settings.HALFSYNC_MAX_BUFFERED_BYTES * OWN_SHARE,
  };
  let peers = new Peers(context.gateway(), protocol, limits);

  const port = await UdpPort.open(host, wanted, reusePort, {
    onDatagram(bytes, from, socket) {
      // A gateway that was given up for dead has dropped its peers, and will never count them out.
      if (peers.gateway !== context.gateway() && !draining.aborted)
        peers = new Peers(context.gateway(), protocol, limits);
      const why = peers.take(bytes, from, socket);
      if (why === undefined) return;
      const peer = `${from.address}:${from.port}`;
      stats.countDropped(1, peer);
      log.warn({ protocol, peer, why }, "dropped a datagram");
    },
    onError: (error) => log.error({ protocol, error: error.message }, "cannot receive a datagram"),
  }).catch((error: unknown) => {
    throw cannotListen(`the protocol ${protocol}, over UDP`, host, wanted, error);
  });

  /** The kernel gives an open port its part of every peer's datagrams, so the other gateway needs this one to close. */
  async function handOver(): Promise<void> {
    const deadline = performance.now() + HAND_OVER_MS;
    while (peers.room.input.whole > 0 && performance.now() < deadline) await sleep(TICK_MS);
    peers.hangUpAll();
  }

  draining.addEventListener("abort", async () => {
    if (reusePort) await handOver();
    peers.stopAdmitting(() => port.close());
  });
  await watchKernelDrops(port.number, port.closed, (count) => {
    stats.countDropped(count);
    log.warn({ protocol, count, why: OVERRUN }, "the kernel dropped datagrams");
  });
  log.info({ protocol, transport: "udp", host, port: port.number }, "listening");
}
