import { after, before, describe } from "node:test";
import { MemoryBroker } from "@halfsync/broker/memory";
import { RedisBroker } from "@halfsync/broker-redis";
import { inputQueue, NO_BYTES, NO_REMOTE_EFFECTS, randomId } from "@halfsync/wire";
import { startRedis } from "./redis.ts";
import { SILENT_LOG } from "./silent-log.ts";
import { until } from "./until.ts";

/** The one Redis of the test file that imports this. */
export let redis;
before(async () => {
  redis = await startRedis();
});
after(() => redis.stop());

/** Declares the same tests for each broker. */
export function forEachBroker(declare) {
  for (const kind of ["memory", "redis"]) describe(`the ${kind} broker`, () => declare(kind));
}

/** An empty broker, or one with another's prefix. It ends with the test, which plays its gateways, workers and clients. */
export function openBroker(t, kind, prefix = randomId()) {
  const broker = kind === "memory" ? new MemoryBroker() : new RedisBroker(redis.url, prefix, SILENT_LOG);
  t.after(() => broker.close());
  const poller = broker.poller();
  return {
    broker,
    poller,
    prefix,
    key: (name) => `{${prefix}}:${name}`,
    take: (queue = inputQueue("p")) => until("a job", async () => (await poller.take([queue]))[0]),
    /** A queue's jobs, by their state. The status lists the queues that some process has announced. */
    async jobsIn(queue) {
      return until("the status", async () => {
        await broker.announce({ role: "worker", fills: [queue], takes: [] });
        return (await broker.status()).queues.find(({ name }) => name === queue);
      });
    },
    async gateway(listener = {}) {
      const entries = [];
      const port = broker.gateway({ onEntry: (entry) => entries.push(String(entry)), onAudit() {}, ...listener });
      await until("the gateway to register", () => port.isRegistered);
      const enqueue = (number, text) => port.enqueue([{ number, protocol: "p", blob: Buffer.from(text) }]);
      return { port, entries, enqueue };
    },
    client() {
      const [id, answers] = [randomId(), []];
      const port = broker.client(id, { onAnswer: (answer) => answers.push(String(answer)) });
      let posts = 0;
      const post = (remote, actorOps = NO_BYTES) => port.post("messages", ++posts, remote, actorOps);
      return { id, port, answers, post };
    },
  };
}

/** A commit that does nothing but what the fields say. */
export function commitWith(fields) {
  const nothing = { progress: [], homes: [], remote: NO_REMOTE_EFFECTS, answers: [], parked: [] };
  return { isLast: false, batch: 0, ...nothing, ...fields };
}

/** A commit of a gateway's first batch, with one entry for that gateway. */
export function commitOf(port, text, fields) {
  const homes = [{ gateway: port.id, entries: [Buffer.from(text)], records: [], stateBytes: 0 }];
  return commitWith({ homes, batch: 1, ...fields });
}
