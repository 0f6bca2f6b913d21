import { connect, jsonLines } from "@halfsync/api";
import { Deployment } from "../harness/deployment.ts";
import { FaultyProxy } from "../harness/proxy.ts";
import { RedisServer } from "../harness/redis.ts";
import { AbuseFlag } from "../overload/flag.ts";
import { Schedule } from "./schedule.ts";

const ROLES = { hsha: { gateway: 2, worker: 3, completer: 2 }, lf: { gateway: 2, lf: 3 } };

/**
 * Under `everysec`, Redis answers without writing while a flush is under way, so a kill can lose what it acknowledged.
 * Under `no`, as under `always`, it writes first, and the kernel outlives it.
 */
const REDIS_ARGUMENTS = ["--appendfsync", "no", "--auto-aof-rewrite-min-size", "16mb", "--maxmemory", "64mb"];

/** A place for one process, with its own link to Redis. Whatever ends the process starts another. */
class Slot {
  process;
  /** A fault is being applied to it. */
  isTaken = false;
  /** A disrupted gateway is given no new clients, and may drop those that it has. */
  isDisrupted = false;
  clients = new Set();
  #cluster;

  constructor(cluster, role, proxy) {
    this.#cluster = cluster;
    this.role = role;
    this.proxy = proxy;
  }

  async start(env = {}) {
    const { deployment, checker } = this.#cluster;
    deployment.processes = deployment.processes.filter((process) => !process.hasExited);
    const process = deployment.spawn(this.role, { REDIS_URL: this.proxy.url, HALFSYNC_SHUTDOWN_MS: "3000", ...env });
    this.process = process;
    void process.exited.then((status) => {
      if (this.process !== process || this.#cluster.isOver) return;
      checker.breach("disposable", `a ${this.role} exited with ${status}:\n${process.lines.slice(-20).join("\n")}`);
    });
    await process.ready(120_000);
    this.isDisrupted = false;
  }

  async stop(signal) {
    const { process } = this;
    this.disrupt();
    this.process = undefined;
    await process.stop(signal);
  }

  disrupt() {
    this.isDisrupted = true;
    for (const client of this.clients) client.isExcused = true;
  }
}

/** What a cluster runs on. The simulation brings its own. */
const REAL_MACHINES = {
  startRedis: () => RedisServer.start(REDIS_ARGUMENTS),
  deploy: (redis, env) => new Deployment(new URL("./app.ts", import.meta.url), redis, env),
  startProxy: (redis, isDistant) => FaultyProxy.start(redis.port, isDistant ? { roundTripMs: () => 3 } : {}),
};

/** Redis and the processes of one run. */
export class Cluster {
  #machines;
  #distantRoles = new Set();
  slots = {};
  isOver = false;
  schedule = new Schedule();

  constructor(machines = REAL_MACHINES) {
    this.#machines = machines;
  }

  async start(mode, checker) {
    this.checker = checker;
    this.redis = await this.#machines.startRedis();
    this.abuseFlag = new AbuseFlag(this.redis.directory);
    this.deployment = this.#machines.deploy(this.redis, this.abuseFlag.env);
    this.observerSlot = await this.#addSlot("gateway");
    this.outsideSlot = await this.#addSlot("outsider");
    for (const [role, count] of Object.entries(ROLES[mode])) {
      this.slots[role] = await Promise.all(Array.from({ length: count }, () => this.#addSlot(role)));
    }
    await Promise.all(this.everySlot.map((slot) => slot.start()));
    this.observer = await this.deployment.connect("observer", this.observerSlot.process);
    await this.observer.next();
  }

  get everySlot() {
    return [this.observerSlot ?? [], ...Object.values(this.slots)].flat();
  }

  /** A client outside, for a protocol's actors. Its link to Redis has faults too. */
  connectOutside(protocol) {
    const app = { protocols: { [protocol]: { codec: jsonLines(), actor: { onMessage() {} } } } };
    return connect(app, { redisUrl: this.outsideSlot.proxy.url, prefix: this.deployment.env.HALFSYNC_PREFIX });
  }

  /** Passes the checker the lines that the observer has received. */
  readObserver() {
    for (const line of this.observer.lines.splice(0)) this.checker.onObserved(line);
    if (this.observer.isClosed) this.checker.breach("disposable", "the observer was dropped");
  }

  async stop() {
    this.isOver = true;
    await this.deployment?.stop();
    for (const slot of [...this.everySlot, this.outsideSlot]) slot?.proxy.stop();
    await this.redis?.stop();
  }

  async #addSlot(role) {
    // One process of each role is far enough from Redis to take jobs ahead.
    const isDistant = !this.#distantRoles.has(role);
    this.#distantRoles.add(role);
    return new Slot(this, role, await this.#machines.startProxy(this.redis, isDistant));
  }
}
