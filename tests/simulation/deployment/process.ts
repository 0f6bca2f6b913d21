import { setMaxListeners } from "node:events";
import { RedisBroker } from "@halfsync/broker-redis";
import { startCompleter } from "@halfsync/completer";
import { Gateway, GatewayStats } from "@halfsync/gateway/core";
import { systemClock, within } from "@halfsync/host/clock";
import { readSettings } from "@halfsync/host/settings";
import { startMember } from "@halfsync/lf";
import { Runner } from "@halfsync/runner";
import { startWorker } from "@halfsync/worker";
import { announce } from "../../../packages/cli/src/announce.ts";
import { activityOf } from "../../../services/gateway/src/admin/metrics.ts";
import { shutDown } from "../../../services/gateway/src/shutdown/shutdown.ts";
import { until } from "../../harness/until.ts";
import { listen } from "../world/network.ts";
import { Loop, running } from "../world/scheduler.ts";
import { SimulatedLink } from "./link.ts";
import { SimulatedThread } from "./thread.ts";

const START_MS = [50, 700];

/** One role's real code on a loop of its own, without its server for metrics. It is used in place of a `Halfsync`. */
export class SimulatedProcess {
  role;
  lines = [];
  hasExited = false;
  exited;
  /** The latest callback thread, or the latest `Gateway`. */
  thread;
  gateway;
  /** How often its gateway has looked for slow clients with its output at the limit. */
  timesOutputFull = 0;
  /** Hears of each connection that it accepts, each job that it begins, and each commit that it makes. */
  onWork;
  #loop;
  #clients = running.loop;
  #threads = [];
  #app;
  #clientPath;
  #host;
  #services = [];
  #ports = new Map();
  #stop = new AbortController();
  #exit = Promise.withResolvers();

  constructor(name, role, app, env, { stepMicros, clientPath }, history) {
    this.role = role;
    this.exited = this.#exit.promise;
    this.#app = app;
    this.#loop = new Loop(name, stepMicros);
    this.#clientPath = clientPath;
    const write = (fields, message) => history.add(name, message, fields);
    const log = { debug() {}, info: write, warn: write, error: write };
    this.#host = { log, settings: readSettings(env), stopping: this.#stop.signal };
    setMaxListeners(0, this.#stop.signal);
    this.#loop.after(1000 * running.random.between(...START_MS), () => this.#run());
  }

  get name() {
    return this.#loop.name;
  }

  async ready(timeoutMs) {
    const isReady = () => this.#services.length > 0 && this.#services.every((service) => service.ready());
    await until(`${this.name} to be ready`, isReady, timeoutMs);
    return this;
  }

  port(protocol) {
    return this.#ports.get(protocol)?.port;
  }

  /** The few metrics that the chaos run reads. */
  async metric(name, labels) {
    if (name === "halfsync_connections") return this.gateway.protocols.get(JSON.parse(labels)).stats.connections;
    const service = this.#services.at(-1);
    return Number(running.as(this.#loop, service.isLeader ?? service.isActive));
  }

  signal(name) {
    if (name === "SIGKILL") this.#end(name);
    else if (name === "SIGTERM") this.#loop.after(0, () => this.#stop.abort());
    else for (const loop of [this.#loop, ...this.#threads.map(({ loop }) => loop)]) loop.isFrozen = name === "SIGSTOP";
  }

  stop(signal) {
    this.signal(signal);
    return this.exited;
  }

  kill() {
    return this.stop("SIGKILL");
  }

  /** As `runRole` and `Host.run`. */
  async #run() {
    const host = this.#host;
    const { REDIS_URL, HALFSYNC_PREFIX, HALFSYNC_SHUTDOWN_MS } = host.settings;
    const stopRequested = new Promise((resolve) => host.stopping.addEventListener("abort", resolve));
    const broker = new RedisBroker(REDIS_URL, HALFSYNC_PREFIX, host.log);
    this.#services = this.role === "gateway" ? [this.#startGateway(broker, stopRequested)] : this.#startRunner(broker);
    const withdraw = announce(this.role, host, broker, this.#services);
    const done = Promise.all(this.#services.map((service) => service.done));
    await Promise.race([done, stopRequested, broker.refusal]);
    await within(HALFSYNC_SHUTDOWN_MS, done);
    await withdraw();
    broker.close();
    this.#end(0);
  }

  #startGateway(broker, stopRequested) {
    const { log, settings } = this.#host;
    const stats = new GatewayStats();
    const open = () => {
      this.gateway = new Gateway({
        ...{ app: this.#app, broker, log, stats, clock: systemClock, onReaped: open },
        maxConnections: settings.HALFSYNC_MAX_CONNECTIONS,
        maxBufferedBytes: settings.HALFSYNC_MAX_BUFFERED_BYTES,
      });
      const { outputLimit } = this.gateway;
      const sweep = outputLimit.sweep.bind(outputLimit);
      outputLimit.sweep = () => {
        if (outputLimit.isFull) this.timesOutputFull++;
        sweep();
      };
    };
    open();
    for (const protocol of Object.keys(this.#app.protocols)) {
      const accept = (endpoint) => {
        endpoint.pause();
        endpoint.handler = { onReset() {} };
        this.onWork?.();
        this.#loop.after(0, () => endpoint.isClosed || new SimulatedLink(endpoint, this.gateway, protocol));
      };
      this.#ports.set(
        protocol,
        listen(() => this.#loop, this.#clientPath, accept),
      );
    }
    return {
      ready: () => broker.isConnected && this.gateway.port.isRegistered,
      activity: () => activityOf(stats, this.gateway),
      done: stopRequested.then(() => {
        for (const port of this.#ports.values()) port.close();
        return shutDown(this.gateway, settings.HALFSYNC_SHUTDOWN_MS);
      }),
    };
  }

  #startRunner(broker) {
    const host = this.#host;
    const { HALFSYNC_CONCURRENCY, HALFSYNC_MAX_BUFFERED_BYTES, HALFSYNC_SHUTDOWN_MS } = host.settings;
    const runner = new Runner({
      spawn: (cells, listener) => {
        this.thread = new SimulatedThread(this.#app, cells, listener, () => this.onWork?.());
        this.#threads.push(this.thread);
        return this.thread;
      },
      log: host.log,
      maxRuns: HALFSYNC_CONCURRENCY,
      maxBytes: 4 * HALFSYNC_MAX_BUFFERED_BYTES,
      stopping: host.stopping,
      drainMs: 0.8 * HALFSYNC_SHUTDOWN_MS,
    });
    if (this.role === "worker") return [runner, startWorker(broker, runner)];
    return [runner, (this.role === "lf" ? startMember : startCompleter)(host, broker, runner)];
  }

  #end(status) {
    this.#loop.end();
    this.hasExited = true;
    this.#clients.after(0, () => this.#exit.resolve(status));
  }
}
