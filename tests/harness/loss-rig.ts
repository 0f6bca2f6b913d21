import { RedisBroker } from "@halfsync/broker-redis";
import { lines } from "@halfsync/codecs";
import { Gateway, GatewayStats } from "@halfsync/gateway/core";
import { systemClock } from "@halfsync/host/clock";
import { Runner } from "@halfsync/runner";
import { randomId } from "@halfsync/wire";
import { startWorker } from "@halfsync/worker";
import { Queue } from "bullmq";
import { spawnInThread } from "../../packages/testing/src/in-thread.ts";
import { FakeLink } from "./fake-link.ts";
import { RedisServer, withRedis } from "./redis.ts";
import { SILENT_LOG } from "./silent-log.ts";
import { until } from "./until.ts";

const DUMP = `local items = {}
for _, key in ipairs(redis.call('KEYS', '*')) do
  items[#items + 1] = { key, math.max(0, redis.call('PTTL', key)), redis.call('DUMP', key) }
end
return items`;
const OBSERVER = { onAwait() {}, onFailure() {}, onFault() {} };

/**
 * Real gateways and workers on this thread, around a Redis of their own that the test can take back in time. Their one
 * protocol is `main`, which speaks lines.
 */
export class LossRig {
  prefix = randomId();
  /** The messages of the gateways' warnings. */
  warnings = [];
  #server;
  #app;
  #endings = [];

  static async start(t, protocol) {
    const rig = new LossRig();
    rig.#server = await RedisServer.start();
    rig.#app = { protocols: { main: { codec: lines(), ...protocol } } };
    t.after(async () => {
      for (const end of rig.#endings.toReversed()) await end();
      await rig.#server.stop();
    });
    return rig;
  }

  key(name) {
    return `{${this.prefix}}:${name}`;
  }

  redis(use) {
    return withRedis(this.#server.url, use);
  }

  /** BullMQ's own view of a queue, as a dashboard has it. */
  queue(name, use) {
    return this.redis((connection) => use(new Queue(name, { connection, prefix: `{${this.prefix}}` })));
  }

  /** Resolves once the gateway has listed its users, which is the end of its start. `kill` ends it without a word to Redis. */
  async gateway() {
    const broker = this.#broker();
    const warn = (_fields, message) => this.warnings.push(message);
    const gateway = new Gateway({
      app: this.#app,
      broker,
      clock: systemClock,
      log: { ...SILENT_LOG, warn, error: warn },
      stats: new GatewayStats(),
      maxConnections: 200_000,
      maxBufferedBytes: 2 ** 27,
      onReaped() {},
    });
    const kill = () => {
      gateway.halt();
      broker.close();
    };
    this.#endings.push(kill);
    await until("the gateway", () => this.redis((redis) => redis.sismember(this.key("gateways:listed"), gateway.id)));
    const connect = () => {
      const link = new FakeLink();
      link.connection = gateway.accept("main", link, { address: "127.0.0.1", port: 1 });
      return link;
    };
    return Object.assign(gateway, { connect, kill });
  }

  /** Returns the function that stops the worker. */
  worker() {
    const [broker, stop] = [this.#broker(), new AbortController()];
    const spawn = spawnInThread(
      () => this.#app,
      systemClock,
      undefined,
      OBSERVER,
      () => {},
    );
    const limits = { maxRuns: 1000, maxBytes: 2 ** 27, drainMs: 0 };
    const runner = new Runner({ spawn, log: SILENT_LOG, stopping: stop.signal, ...limits });
    const { done } = startWorker(broker, runner);
    const end = async () => {
      stop.abort();
      await Promise.all([done, runner.done]);
      broker.close();
    };
    this.#endings.push(end);
    return end;
  }

  /** Returns the function that fails over to a replica which has the data as it is now. */
  async snapshot() {
    const items = await this.redis((redis) => redis.callBuffer("EVAL", DUMP, 0));
    return () => this.#replace(items);
  }

  empty() {
    return this.#replace([]);
  }

  reconnect() {
    return this.redis((redis) => redis.client("KILL", "TYPE", "normal"));
  }

  #replace(items) {
    return this.redis((redis) => {
      const steps = [["flushall"], ...items.map((item) => ["restore", ...item]), ["client", "KILL", "TYPE", "normal"]];
      return redis.multi(steps).exec();
    });
  }

  #broker() {
    return new RedisBroker(this.#server.url, this.prefix, SILENT_LOG);
  }
}
