import { type App, fingerprintsOf, withProtocols } from "@halfsync/app";
import type { Broker } from "@halfsync/broker";
import type { Host, Service } from "@halfsync/host";
import { systemClock, within } from "@halfsync/host/clock";
import type { Activity } from "@halfsync/status";
import { activityOf, exposeGateway } from "./admin/metrics.ts";
import { exposeDeployment } from "./admin/status/metrics.ts";
import { serveStatusPage } from "./admin/status/page.ts";
import { StatusCache } from "./admin/status/status-cache.ts";
import { Drain } from "./drain.ts";
import { Gateway } from "./gateway.ts";
import { shutDown } from "./shutdown/shutdown.ts";
import { GatewayStats } from "./stats.ts";
import { openTransports } from "./transports/index.ts";

/** How long the end waits for the locks of dials to be released. Left alone, they run out by themselves. */
const RELEASE_MS = 200;

/** Serves the app's protocols, or those that are named, until the host stops. Then it shuts down within `shutdownMs`. */
export async function startGateway(
  host: Host,
  app: App,
  broker: Broker,
  shutdownMs: number,
  protocols?: string[],
): Promise<Service & { activity(): Partial<Activity> }> {
  const { settings, log } = host;
  // The API keeps the whole app, since it reaches the connections of every gateway.
  const served = withProtocols(app, protocols);
  const fingerprints = fingerprintsOf(served);
  const stats = new GatewayStats();
  const drain = new Drain(() => gateway.connections.values());
  const isDraining = () => drain.leftMs !== undefined;
  const open = (): Gateway =>
    new Gateway({
      app: served,
      broker,
      log,
      stats,
      clock: systemClock,
      maxConnections: settings.HALFSYNC_MAX_CONNECTIONS,
      maxBufferedBytes: settings.HALFSYNC_MAX_BUFFERED_BYTES,
      onReaped() {
        gateway = open();
      },
      onDrainRequested(overMs) {
        log.info({ overMs, connections: gateway.connections.size }, "draining");
        transports.stopAccepting();
        drain.start(overMs);
      },
    });
  let gateway = open();
  exposeGateway(host.metrics, stats, () => gateway);
  host.metrics.gauge("draining", "1 once an operator has drained this gateway.", [], () => Number(isDraining()));
  const statusCache = new StatusCache(broker);
  exposeDeployment(host.metrics, statusCache, Object.keys(served.protocols));
  const activity = () => ({ ...activityOf(stats, gateway), fingerprints, drainLeftMs: drain.leftMs });
  serveStatusPage(host, broker, statusCache, { id: () => gateway.id, activity });
  const token = settings.HALFSYNC_API_TOKEN;
  if (token) (await import("./admin/api/index.ts")).serveApi(host, app, broker, token);

  const canQueue = () => broker.isConnected && gateway.port.isRegistered;
  const transports = await openTransports({ host, broker, stats, gateway: () => gateway, isReady: canQueue }, served);

  async function serve(): Promise<void> {
    await host.stopRequested;
    drain.cancel();
    const closed = transports.close();
    const frames = await shutDown(gateway, shutdownMs);
    if (frames > 0) {
      log.error({ frames }, "frames were lost: they were read, and could not be stored before the deadline");
      process.exitCode = 1;
    }
    await within(RELEASE_MS, closed);
  }

  return {
    ready: () => canQueue() && !isDraining(),
    activity,
    done: serve(),
  };
}
