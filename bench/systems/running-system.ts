import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Child, freePort } from "../../tests/harness/child.ts";
import { temporaryFolder } from "../../tests/harness/folders.ts";
import { type LogEntry, LoggingProcess } from "../../tests/harness/logging-process.ts";
import { FaultyProxy } from "../../tests/harness/proxy.ts";
import { NO_SYNC_DELAY, RedisServer } from "../../tests/harness/redis-server.ts";
import { cpuMicroseconds, type Processes, usedSince } from "../../tests/harness/usage.ts";
import type { TrialOptions } from "../load/trial.ts";
import { API_TOKEN, type ServerSpec } from "../server-spec.ts";

const START_MS = 60_000;
const STOP_MS = 3000;
const ERROR_LINES_SHOWN = 5;
/** A system is quiet once it uses less than half a core for this long. */
const QUIET_MS = 40;
const MOST_REST_MS = 5000;
/** More than any curve has connections, so that each gets an object to itself. */
const ECHO_OBJECTS = 1024;

/** How Redis runs for every system that uses it. */
export interface RedisPlan {
  /** Compose has `always`. The default is `everysec`, since the other systems do not flush before they answer either. */
  appendfsync: "always" | "everysec";
  /** Whether it has a replica on loopback, with the same settings. */
  replica?: boolean;
}

export const redisSettings = ({ appendfsync }: RedisPlan) =>
  `--appendonly yes --appendfsync ${appendfsync} --maxmemory 512mb --maxmemory-policy noeviction`;

/** The processes of one system, with a broker and a folder of their own. */
export class RunningSystem {
  readonly spec: ServerSpec;
  /** If it is set before Redis starts, a proxy adds this to each round trip. It may change afterwards. */
  roundTripMs: number | undefined;
  /** By name, in the order in which they started. */
  readonly #children = new Map<string, Child>();
  readonly #folder = temporaryFolder("bench");
  readonly #redisPlan: RedisPlan;
  #redis: RedisServer | undefined;
  #replica: RedisServer | undefined;
  #proxy: FaultyProxy | undefined;
  #natsUrl: string | undefined;
  #workerd: { port: number; folder: ReturnType<typeof temporaryFolder> } | undefined;

  constructor(spec: ServerSpec, isSecure: boolean, redisPlan: RedisPlan = { appendfsync: "everysec" }) {
    this.#redisPlan = redisPlan;
    this.spec = isSecure ? { ...spec, tls: this.#makeCertificate() } : spec;
  }

  get redisUrl(): string | undefined {
    return (this.#proxy ?? this.#redis)?.url;
  }

  /** Where clients connect. */
  get ports(): number[] {
    if (this.#workerd) return [this.#workerd.port];
    return this.#listeners.flatMap(({ transport, port }) =>
      transport === "sse" || transport === "udp" ? [] : (port ?? []),
    );
  }

  get otherPorts(): TrialOptions["otherPorts"] {
    const portOf = (transport: string) => this.#listeners.find((entry) => entry.transport === transport)?.port;
    const api = this.#logs.find((log) => log.some(({ port }) => port))?.find(({ httpPort }) => httpPort)?.httpPort;
    return { api, sse: portOf("sse"), udp: portOf("udp") };
  }

  get processes(): Processes {
    return Object.fromEntries([...this.#children].flatMap(([name, { pid }]) => (pid ? [[name, pid]] : [])));
  }

  /** The last warnings and errors that each process logged, which explain a failure. */
  get recentErrors(): string[] {
    return [...this.#children].flatMap(([name, { lines }]) =>
      lines
        .filter((line) => /err|warn|fatal|"level":[456]0/i.test(line))
        .slice(-ERROR_LINES_SHOWN)
        .map((line) => `${name}: ${line.slice(0, 400)}`),
    );
  }

  async startRedis(): Promise<void> {
    const settings = [...redisSettings(this.#redisPlan).split(" "), ...NO_SYNC_DELAY];
    this.#redis = await RedisServer.start(settings);
    this.#children.set("redis", this.#redis.child);
    if (this.#redisPlan.replica) {
      this.#replica = await RedisServer.start([...settings, "--replicaof", "127.0.0.1", this.#redis.port]);
      this.#children.set("replica", this.#replica.child);
      await this.#replica.untilSynced();
    }
    if (this.roundTripMs === undefined) return;
    this.#proxy = await FaultyProxy.start(this.#redis.port, { roundTripMs: () => this.roundTripMs ?? 0 });
  }

  async startNats(): Promise<void> {
    const port = await freePort();
    const args = ["--addr", "127.0.0.1", "--port", String(port), "--jetstream", "--store_dir", this.#folder.path];
    const nats = new Child("nats-server", args);
    this.#children.set("nats", nats);
    await nats.until("NATS listens", () => nats.output.includes("Server is ready"), START_MS);
    this.#natsUrl = `nats://127.0.0.1:${port}`;
  }

  /** Its files are in memory, so that it pays for no `fsync`, as Redis under `everysec` pays for none. */
  async startWorkerd(config: string): Promise<void> {
    const [port, folder] = [await freePort(), temporaryFolder("workerd", "/dev/shm")];
    this.#workerd = { port, folder };
    const places = ["--socket-addr", `lines=127.0.0.1:${port}`, "--directory-path", `objects=${folder.path}`];
    const env = { ...process.env, ACTORS: String(this.spec.actors ?? ECHO_OBJECTS) };
    const workerd = new Child("workerd", ["serve", config, ...places, "--control-fd", "1"], { env });
    this.#children.set("server", workerd);
    await workerd.until("workerd listens", () => workerd.output.includes('"listen"'), START_MS);
  }

  /** Starts `count` copies of a script, and waits until each logs that it is ready. */
  async startNode(name: string, args: string[], count = 1): Promise<void> {
    // Unlike a test, the benchmark passes the shell's settings on, so that their effect can be measured.
    const env = {
      ...process.env,
      REDIS_URL: this.redisUrl,
      NATS_URL: this.#natsUrl,
      HALFSYNC_HOST: "127.0.0.1",
      HALFSYNC_HTTP_PORT: "0",
      HALFSYNC_API_TOKEN: this.spec.work === "features" ? API_TOKEN : undefined,
      BENCH_SERVICE: JSON.stringify(this.spec),
    };
    const starts = Array.from({ length: count }, (_, index) => {
      const child = new LoggingProcess(process.execPath, args, { env });
      this.#children.set(count > 1 ? `${name} ${index + 1}` : name, child);
      return child.ready(START_MS);
    });
    await Promise.all(starts);
  }

  /** Waits until the work that a trial left, such as its closes, is done, so that the next system does not pay for it. */
  async untilQuiet(): Promise<void> {
    for (let waited = 0; waited < MOST_REST_MS; waited += QUIET_MS) {
      const cpuPer = usedSince(this.processes, cpuMicroseconds);
      await sleep(QUIET_MS);
      if (Object.values(cpuPer(1000 * QUIET_MS)).reduce((sum, cores) => sum + cores, 0) < 0.5) return;
    }
  }

  /** Ends the last started first, and gently, so that a process under `--cpu-prof` writes its profile. */
  async stop(): Promise<void> {
    for (const child of [...this.#children.values()].toReversed()) {
      const timer = setTimeout(() => child.signal("SIGKILL"), STOP_MS);
      await child.stop();
      clearTimeout(timer);
    }
    this.#proxy?.stop();
    await this.#replica?.stop();
    await this.#redis?.stop();
    this.#folder.remove();
    this.#workerd?.folder.remove();
  }

  get #logs(): LogEntry[][] {
    return [...this.#children.values()].map((child) => (child instanceof LoggingProcess ? child.logs : []));
  }

  get #listeners(): LogEntry[] {
    return this.#logs.flat().filter(({ msg }) => msg === "listening");
  }

  #makeCertificate(): ServerSpec["tls"] {
    const [cert, key] = [join(this.#folder.path, "cert.pem"), join(this.#folder.path, "key.pem")];
    const request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=bench -addext subjectAltName=IP:127.0.0.1";
    execFileSync("openssl", [...request.split(" "), "-out", cert, "-keyout", key], { stdio: "pipe" });
    return { cert, key };
  }
}
