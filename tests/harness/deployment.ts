import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { fileURLToPath } from "node:url";
import { LineClient } from "./client.ts";
import { startRedis } from "./redis.ts";
import { Halfsync } from "./role.ts";

/** The ways to run an app. The behaviour suite passes in each. */
export const MODES = ["memory", "hsha", "lf"];

/** An app's processes, under a prefix of their own, and the clients that a test has connected to them. */
export class Deployment {
  app;
  env;
  redis;
  processes: Halfsync[] = [];
  #clients: LineClient[] = [];
  #ownsRedis = false;

  /**
   * Starts a whole deployment: in `memory`, one process; in `hsha`, gateways, workers and, with any worker, `completers`;
   * in `lf`, gateways and as many members as `workers`. Without a `redis` it starts one.
   */
  static async start(app, { mode = "hsha", gateways = 1, workers = 2, completers = 1, redis, env = {} } = {}) {
    const ownsRedis = mode !== "memory" && !redis;
    const deployment = new Deployment(app, ownsRedis ? await startRedis() : redis, env);
    deployment.#ownsRedis = ownsRedis;
    const roles = {
      memory: ["start"],
      hsha: [
        ...Array(gateways).fill("gateway"),
        ...Array(workers).fill("worker"),
        ...Array(workers && completers).fill("completer"),
      ],
      lf: [...Array(gateways).fill("gateway"), ...Array(workers).fill("lf")],
    }[mode];
    try {
      await Promise.all(roles.map((role) => deployment.add(role)));
    } catch (error) {
      await deployment.stop();
      throw error;
    }
    return deployment;
  }

  /** Starts nothing. `app` is a path, a file URL or "demo". */
  constructor(app, redis, env = {}) {
    this.app = app instanceof URL ? fileURLToPath(app) : app;
    this.redis = redis;
    this.env = { ...(redis && { REDIS_URL: redis.url, HALFSYNC_PREFIX: `test-${randomUUID().slice(0, 8)}` }), ...env };
  }

  /** The processes of these roles that are still running. */
  running(...roles) {
    return this.processes.filter((process) => !process.hasExited && roles.includes(process.role));
  }

  get gateway() {
    return this.running("gateway", "start")[0];
  }

  /** The processes that run connections' callbacks. */
  get workers() {
    return this.running("worker", "lf", "start");
  }

  /** Starts a process, without waiting for it. */
  spawn(role, env = {}) {
    const process = Object.assign(new Halfsync([role, this.app], { ...this.env, ...env }), { role });
    this.processes.push(process);
    return process;
  }

  add(role, env = {}) {
    return this.spawn(role, env).ready();
  }

  /** Runs a command such as `parked list` to its end. */
  async command(...args) {
    const process = new Halfsync(args, this.env);
    return { status: await process.exited, output: process.output };
  }

  /** Runs a command that must succeed, and returns what it printed as JSON. */
  async commandJson(...args) {
    const { status, output } = await this.command(...args, "--json");
    assert.equal(status, 0, output);
    return JSON.parse(output);
  }

  async connect(protocol, gateway = this.gateway, options = {}) {
    const client = await LineClient.connect(gateway.port(protocol), options);
    this.#clients.push(client);
    return client;
  }

  /** A metric, summed over the running processes. */
  async metric(name, labels?) {
    const running = this.processes.filter((process) => !process.hasExited);
    const values = await Promise.all(running.map((process) => process.metric(name, labels)));
    return values.reduce((sum, value) => sum + value, 0);
  }

  /** The log lines of all its processes, and whatever JSON lines the app has printed. */
  get logs() {
    return this.processes.flatMap((process) => process.logs);
  }

  async stop() {
    for (const client of this.#clients) client.destroy();
    await Promise.all(this.processes.map((process) => process.kill()));
    if (this.#ownsRedis) await this.redis.stop();
  }
}
