import type { Broker } from "@halfsync/broker";
import { MemoryBroker } from "@halfsync/broker/memory";
import { RedisBroker } from "@halfsync/broker-redis";
import { startCompleter } from "@halfsync/completer";
import { HalfsyncError } from "@halfsync/errors";
import { Host, type Service } from "@halfsync/host";
import { readSettings } from "@halfsync/host/settings";
import { exposeMember, startMember } from "@halfsync/lf";
import { Runner, spawnThread } from "@halfsync/runner";
import { startWorker } from "@halfsync/worker";
import { announce } from "./announce.ts";
import { awaitUpgrade } from "./await-upgrade.ts";
import { prepareDebugging } from "./debugging.ts";
import { findApp, loadApp } from "./load-app.ts";
import { offerToThreads } from "./memory-bridge/main-thread.ts";
import { Watcher } from "./watch/watcher.ts";

export type Role = "start" | "gateway" | "worker" | "completer" | "lf";

interface RoleOptions {
  watch?: boolean | undefined;
  /** Lets `start` run without Redis in production. */
  inMemory?: boolean | undefined;
  /** The port to open the inspector on. */
  inspect?: number | undefined;
  protocols?: string[] | undefined;
}

/** What a process serves: an app, or only the protocols of it that are named. */
interface Served {
  appPath: string;
  protocols: string[] | undefined;
}

/** Of the time that a process has to stop, the last part is kept for handing back, and for `onStop`. */
const DRAIN_SHARE = 0.8;

/** Wires up the services of a role, and runs them until the process is told to stop. */
export async function runRole(role: Role, app: string, options: RoleOptions = {}): Promise<void> {
  const { watch, inspect, protocols, inMemory = false } = options;
  const served = { appPath: findApp(app), protocols };
  const host = new Host(role, readSettings(process.env));
  prepareDebugging(host.log, inspect);
  const broker = openBroker(role, host, inMemory);
  const watcher = watch ? new Watcher(host) : undefined;
  const services = await Promise.race([WIRING[role](host, broker, served), broker.refusal]);
  const runner = services.find((service) => service instanceof Runner);
  runner?.holdUntil(awaitUpgrade(broker, host));
  if (runner) void watcher?.watch(runner);
  const withdraw = announce(role, host, broker, services);
  await Promise.race([host.run(services), broker.refusal]);
  await withdraw();
  broker.close();
}

const WIRING: Record<Role, (host: Host, broker: Broker, served: Served) => Promise<Service[]>> = {
  async gateway(host, broker, served) {
    return [await gateway(host, broker, served, host.settings.HALFSYNC_SHUTDOWN_MS)];
  },
  async worker(host, broker, served) {
    const runner = openRunner(host, served);
    return [runner, startWorker(broker, runner)];
  },
  async completer(host, broker, served) {
    const runner = openRunner(host, served);
    if (served.protocols) host.log.info({}, "completions share one queue, so this completer handles every protocol's");
    const completer = startCompleter(host, broker, runner);
    host.metrics.gauge("completer_active", "1 while this completer is the one that works.", [], () =>
      Number(completer.isActive()),
    );
    return [runner, completer];
  },
  async lf(host, broker, served) {
    const runner = openRunner(host, served);
    const member = startMember(host, broker, runner);
    exposeMember(host.metrics, member);
    return [runner, member];
  },
  async start(host, broker, served) {
    // The callbacks outlive the gateway, so that they can run its connections' closes.
    const halfMs = host.settings.HALFSYNC_SHUTDOWN_MS / 2;
    const front = await gateway(host, broker, served, halfMs);
    const afterGateway = new AbortController();
    void front.done.then(() => afterGateway.abort());
    const { signal: stopping } = afterGateway;
    const runner = openRunner(host, served, stopping, halfMs);
    return [front, runner, startWorker(broker, runner), startCompleter({ log: host.log, stopping }, broker, runner)];
  },
};

function openBroker(role: Role, { settings, log }: Host, inMemory: boolean): Broker {
  if (settings.REDIS_URL && inMemory) {
    throw new HalfsyncError(
      "HS_BAD_SETTING",
      "REDIS_URL is set, and --in-memory would not use it. Leave one of them out.",
    );
  }
  if (settings.REDIS_URL) {
    return new RedisBroker(settings.REDIS_URL, settings.HALFSYNC_PREFIX, log, { mustBeDurable: role !== "start" });
  }
  if (role !== "start") {
    const advice = 'Set it, as in redis://127.0.0.1:6379, or use "halfsync start" to run in one process.';
    throw new HalfsyncError("HS_BAD_SETTING", `The ${role} role needs REDIS_URL. ${advice}`);
  }
  if (process.env.NODE_ENV === "production" && !inMemory) {
    throw new HalfsyncError(
      "HS_BAD_SETTING",
      "NODE_ENV is production and REDIS_URL is not set, so all actors and queued frames would end with this process. " +
        'Set REDIS_URL, as in redis://127.0.0.1:6379, or run "halfsync start --in-memory" if losing them is acceptable.',
    );
  }
  log.info({}, "REDIS_URL is not set, so the queues are in memory, and end with this process");
  const broker = new MemoryBroker();
  offerToThreads(broker);
  return broker;
}

async function gateway(host: Host, broker: Broker, served: Served, shutdownMs: number): Promise<Service> {
  const { startGateway } = await import("@halfsync/gateway");
  return startGateway(host, await loadApp(served.appPath), broker, shutdownMs, served.protocols);
}

function openRunner(host: Host, served: Served, stopping = host.stopping, ms = host.settings.HALFSYNC_SHUTDOWN_MS) {
  const runner = new Runner({
    spawn: spawnThread(new URL(import.meta.resolve("#callback-thread")), served.appPath),
    protocols: served.protocols,
    log: host.log,
    maxRuns: host.settings.HALFSYNC_CONCURRENCY,
    maxBytes: 4 * host.settings.HALFSYNC_MAX_BUFFERED_BYTES,
    stopping,
    drainMs: ms * DRAIN_SHARE,
  });
  runner.expose(host.metrics);
  return runner;
}
