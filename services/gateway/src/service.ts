import type { App } from "@halfsync/app";
import type { Activity, Broker } from "@halfsync/broker";
import type { Host, Service } from "@halfsync/host";
import { systemClock, within } from "@halfsync/host/clock";
import { drain } from "./connections/drain.ts";
import { Gateway } from "./connections/gateway.ts";
import { activityOf, exposeGateway } from "./metrics.ts";
import { GatewayStats } from "./stats.ts";
import { Lookout } from "./status/lookout.ts";
import { exposeDeployment } from "./status/metrics.ts";
import { serveStatusPage } from "./status/page.ts";
import { openTransports } from "./transports/index.ts";

/** How long the end waits for the locks of dials to be released. Left alone, they run out by themselves. */
const RELEASE_MS = 200;

/** Opens the app's ports, and serves them until the host stops. Then it drains for `drainMs` at most. */
export async function startGateway(
  host: Host,
  app: App,
  broker: Broker,
  drainMs: number,
): Promise<Service & { activity(): Partial<Activity> }> {
  const { settings, log } = host;
  const stats = new GatewayStats();
  const open = (): Gateway =>
    new Gateway({
      app,
      broker,
      log,
      stats,
      clock: systemClock,
      maxConnections: settings.HALFSYNC_MAX_CONNECTIONS,
      maxBufferedBytes: settings.HALFSYNC_MAX_BUFFERED_BYTES,
      onReaped() {
        gateway = open();
      },
    });
  let gateway = open();
  exposeGateway(host.metrics, stats, () => gateway);
  const lookout = new Lookout(broker);
  exposeDeployment(host.metrics, lookout, Object.keys(app.protocols));
  serveStatusPage(host, lookout);
  const token = settings.HALFSYNC_API_TOKEN;
  if (token) (await import("./api/index.ts")).serveApi(host, app, broker, token);

  const ready = () => broker.isConnected && gateway.port.isRegistered;
  const transports = await openTransports({ host, broker, stats, gateway: () => gateway, isReady: ready }, app);

  async function serve(): Promise<void> {
    await host.stopRequested;
    const closed = transports.close();
    await drain(gateway, drainMs);
    await within(RELEASE_MS, closed);
  }

  return {
    ready,
    activity: () => activityOf(stats, gateway),
    done: serve(),
  };
}
