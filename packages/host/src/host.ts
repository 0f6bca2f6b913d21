import { setMaxListeners } from "node:events";
import type { AddressInfo } from "node:net";
import { type FastifyInstance, fastify } from "fastify";
import { skipProxyHeaders } from "./behind-proxy.ts";
import { within } from "./clock.ts";
import { cannotListen } from "./listen.ts";
import { createLog, type Log } from "./log.ts";
import { Metrics } from "./metrics.ts";
import { SampledLog } from "./sampled-log.ts";
import type { Settings } from "./settings.ts";
import { tuneV8 } from "./v8.ts";

/** Something that a process runs until it is told to stop. */
export interface Service {
  /** Whether it can do its job now. */
  ready(): boolean;
  /** Settles once it has wound down, which it begins when `host.stopping` aborts. A rejection ends the process. */
  done: Promise<void>;
}

function refuseSchema(): never {
  throw new Error("A route has a schema, but schemas are compiled only when HALFSYNC_API_TOKEN is set.");
}

/** Only the API's routes have schemas, and loading Fastify's compilers for them takes a tenth of a process's start. */
const WITHOUT_SCHEMAS = {
  schemaController: { compilersFactory: { buildValidator: refuseSchema, buildSerializer: refuseSchema } },
};

/** What every role has around it: settings, a log, metrics, health checks and an orderly end. */
export class Host {
  readonly role: string;
  readonly settings: Settings;
  readonly log: Log;
  readonly metrics = new Metrics();
  /** The server on `HALFSYNC_HTTP_PORT`. Routes may be added until `run`. */
  readonly http: FastifyInstance;
  readonly #stop = new AbortController();
  /** Aborts at SIGTERM or SIGINT. From then, the process has `HALFSYNC_SHUTDOWN_MS` left. */
  readonly stopping = this.#stop.signal;
  readonly stopRequested = new Promise<unknown>((resolve) => this.stopping.addEventListener("abort", resolve));

  constructor(role: string, settings: Settings) {
    this.http = fastify({
      forceCloseConnections: true,
      requestTimeout: 30_000,
      ...(!settings.HALFSYNC_API_TOKEN && WITHOUT_SCHEMAS),
    });
    tuneV8();
    this.role = role;
    this.settings = settings;
    const log = new SampledLog(createLog(role, settings.HALFSYNC_LOG_LEVEL));
    this.log = log;
    process.once("exit", () => log.flush());
    this.metrics.counter("log_lines_suppressed_total", "Repeated log lines left out.", [], () => log.suppressed);
    this.metrics.gauge("app_info", "Always 1. Its label is HALFSYNC_APP_VERSION.", ["version"], () => [
      [{ version: settings.HALFSYNC_APP_VERSION ?? "" }, 1],
    ]);
    setMaxListeners(0, this.stopping);
  }

  /** Serves metrics and health for the services, and returns when they are done or the deadline has passed. */
  async run(services: Service[]): Promise<void> {
    const done = Promise.all(services.map((service) => service.done));
    for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, () => this.#stop.abort());
    await Promise.race([done, this.#serve(services).then(() => this.stopRequested)]);

    const deadlineMs = this.settings.HALFSYNC_SHUTDOWN_MS;
    this.log.info({ deadlineMs }, "stopping");
    if (await within(deadlineMs, done)) this.log.info({}, "stopped");
    else this.log.warn({ deadlineMs }, "stopped at the deadline; other processes take over what was left");
  }

  async #serve(services: Service[]): Promise<void> {
    const { metrics, log } = this;
    const isReady = () => !this.stopping.aborted && services.every((service) => service.ready());
    this.http.get("/metrics", async (_, reply) =>
      reply.type(metrics.registry.contentType).send(await metrics.page(log)),
    );
    this.http.get("/healthz", async () => "ok\n");
    this.http.get("/readyz", (_, reply) => (isReady() ? reply.send("ready\n") : reply.code(503).send("not ready\n")));

    const { HALFSYNC_HOST: host, HALFSYNC_HTTP_PORT: port } = this.settings;
    skipProxyHeaders(this.http.server);
    await this.http.listen({ host, port }).catch((error) => {
      throw cannotListen("metrics and health (HALFSYNC_HTTP_PORT, where 0 picks a free port)", host, port, error);
    });
    const httpPort = (this.http.server.address() as AddressInfo).port;
    this.log.info({ httpPort }, "serving metrics and health");
    const announcer = setInterval(() => {
      if (!isReady()) return;
      clearInterval(announcer);
      this.log.info({ httpPort }, "ready");
    }, 20);
  }
}
