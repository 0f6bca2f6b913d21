import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Redis } from "ioredis";
import { Child, freePort } from "./child.ts";

const IMAGE = "redis:8";

/** A Redis of a test's own, which it may kill, freeze and restart. */
export class RedisServer {
  port;
  child;
  directory = mkdtempSync(join(tmpdir(), "halfsync-redis-"));
  #program;
  #args;

  static async start(args = [], program = "redis-server") {
    const server = new RedisServer();
    server.port = await freePort();
    server.#program = program;
    server.#args = args;
    await server.start();
    return server;
  }

  get url() {
    return `redis://127.0.0.1:${this.port}`;
  }

  async start() {
    const own = [
      "--port",
      this.port,
      "--bind",
      "127.0.0.1",
      "--dir",
      this.directory,
      "--save",
      "",
      "--appendonly",
      "yes",
    ];
    this.child = new Child(this.#program, [...own, ...this.#args].map(String));
    await this.child.until("Redis listens", () => /Ready to accept/.test(this.child.output));
  }

  async restart({ signal = "SIGTERM", empty = false } = {}) {
    await this.child.stop(signal);
    if (empty) rmSync(join(this.directory, "appendonlydir"), { recursive: true });
    await this.start();
  }

  async stop() {
    await this.child.kill();
    rmSync(this.directory, { recursive: true, force: true });
  }
}

/** A Redis for tests that do it no harm: from Testcontainers when a Docker engine answers, else from `redis-server`. */
export async function startRedis() {
  if (spawnSync("docker", ["info"], { stdio: "ignore", timeout: 10_000 }).status !== 0) return RedisServer.start();
  const { GenericContainer, Wait } = await import("testcontainers");
  const container = await new GenericContainer(IMAGE)
    .withCommand(["redis-server", "--appendonly", "yes"])
    .withExposedPorts(6379)
    .withWaitStrategy(Wait.forLogMessage(/Ready to accept/))
    .start();
  return { url: `redis://${container.getHost()}:${container.getMappedPort(6379)}`, stop: () => container.stop() };
}

/** Runs some commands on a connection of their own. */
export async function withRedis(url, use) {
  const redis = new Redis(url, { protocol: 2 });
  try {
    return await use(redis);
  } finally {
    redis.disconnect();
  }
}
