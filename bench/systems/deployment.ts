import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Service } from "../service.ts";
import type { Processes } from "../usage.ts";

const START_MS = 60_000;
const STOP_MS = 3000;
const LOG_LINES_KEPT = 5;

/** How Redis runs for every system that uses it: as it does under Compose. */
export const REDIS_SETTINGS = "--appendonly yes --appendfsync everysec --maxmemory 512mb --maxmemory-policy noeviction";

async function freePort(): Promise<string> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return String(port);
}

/** The processes of one system, with a broker and a folder of their own. */
export class Deployment {
  /** Where clients connect. */
  readonly ports: number[] = [];
  readonly processes: Processes = {};
  /** What the Node processes get, besides this process's environment. */
  readonly env: Record<string, string | undefined> = { REDIS_URL: undefined, HALFSYNC_HOST: "127.0.0.1" };
  readonly service: Service;
  /** The last warnings and errors that its processes logged, which explain a failure. */
  readonly complaints: string[] = [];
  readonly #folder = mkdtempSync(join(tmpdir(), "halfsync-bench-"));
  readonly #children: ChildProcess[] = [];

  constructor(service: Service, secure: boolean) {
    process.on("exit", this.#destroy);
    this.service = secure ? { ...service, tls: this.#certify() } : service;
  }

  async startRedis(): Promise<void> {
    const port = await freePort();
    const args = ["--bind", "127.0.0.1", "--port", port, "--dir", this.#folder, "--save", ""];
    await this.#launch("redis", "redis-server", [...args, ...REDIS_SETTINGS.split(" ")], "Ready to accept connections");
    this.env.REDIS_URL = `redis://127.0.0.1:${port}`;
  }

  async startNats(): Promise<void> {
    const port = await freePort();
    const args = ["--addr", "127.0.0.1", "--port", port, "--jetstream", "--store_dir", this.#folder];
    await this.#launch("nats", "nats-server", args, "Server is ready");
    this.env.NATS_URL = `nats://127.0.0.1:${port}`;
  }

  /** Starts `count` copies of a script, and waits until each logs that it is ready. */
  async startNode(name: string, args: string[], count = 1): Promise<void> {
    const names = Array.from({ length: count }, (_, index) => (count > 1 ? `${name} ${index + 1}` : name));
    await Promise.all(names.map((each) => this.#launch(each, process.execPath, args, '"msg":"ready"')));
  }

  /** Ends the last started first, and gently, so that a process under `--cpu-prof` writes its profile. */
  async stop(): Promise<void> {
    for (const child of this.#children.toReversed()) {
      if (!child.pid || !child.kill()) continue;
      const timer = setTimeout(() => child.kill("SIGKILL"), STOP_MS);
      await once(child, "exit");
      clearTimeout(timer);
    }
    process.off("exit", this.#destroy);
    this.#destroy();
  }

  readonly #destroy = () => {
    for (const child of this.#children) child.kill("SIGKILL");
    rmSync(this.#folder, { recursive: true, force: true, maxRetries: 3 });
  };

  #certify(): Service["tls"] {
    const [cert, key] = [join(this.#folder, "cert.pem"), join(this.#folder, "key.pem")];
    const request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=bench -addext subjectAltName=IP:127.0.0.1";
    execFileSync("openssl", [...request.split(" "), "-out", cert, "-keyout", key], { stdio: "pipe" });
    return { cert, key };
  }

  #launch(name: string, command: string, args: string[], readyMark: string): Promise<void> {
    const env = { ...process.env, ...this.env, HALFSYNC_HTTP_PORT: "0", BENCH_SERVICE: JSON.stringify(this.service) };
    const child = spawn(command, args, { env, stdio: ["ignore", "pipe", "pipe"] });
    this.#children.push(child);
    if (child.pid) this.processes[name] = child.pid;
    return new Promise((resolve, reject) => {
      const onLine = (line: string) => {
        if (line.includes('"msg":"listening"')) this.ports.push(JSON.parse(line).port);
        else if (line.includes(readyMark)) resolve();
        else if (/err|warn|fatal|"level":[456]0/i.test(line)) this.#complain(`${name}: ${line.slice(0, 400)}`);
      };
      for (const input of [child.stdout, child.stderr]) createInterface({ input }).on("line", onLine);
      child.on("error", ({ message }) =>
        reject(new Error(`${command} did not start (${message}). Is it on the PATH?`)),
      );
      child.on("close", (code) => reject(new Error(`${name} exited with ${code} before it was ready.`)));
      setTimeout(() => reject(new Error(`${name} was not ready in ${START_MS / 1000} s.`)), START_MS).unref();
    });
  }

  #complain(line: string): void {
    if (this.complaints.push(line) > LOG_LINES_KEPT) this.complaints.shift();
  }
}
