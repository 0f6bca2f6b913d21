import assert from "node:assert/strict";
import { after, test } from "node:test";
import { encodeActorOps, inputQueue } from "@halfsync/wire";
import { startRedis, withRedis } from "../../../../tests/harness/redis.ts";
import { until } from "../../../../tests/harness/until.ts";
import { RedisConnection } from "../connection/connection.ts";
import { connector } from "../connection/open.ts";

const server = await startRedis();
const connection = new RedisConnection(connector(server.url, "commit")(), "commit", console);
after(() => {
  connection.close();
  return server.stop();
});
await until("Redis is reached", () => connection.isConnected);

const queue = inputQueue("p");
const lease = { queue, id: "home-1", token: "worker:1:", takes: "1", commits: 0 };
for (const gateway of ["home", "other"]) {
  await connection.script("recovery/heartbeat", { gateway, leaseMs: 8000, knownEpoch: "", freshEpoch: "e" });
}
await connection.script("queue/enqueue", { gateway: "home", batches: [{ number: 1, queue, blob: "x" }] });
await connection.script("queue/take", { token: lease.token, lines: "q", queues: [queue], watched: [] });

/** Every key with its contents, but for those that lapse while the test runs. */
const contents = () =>
  withRedis(server.url, async (redis) => {
    const keys = (await redis.keys(connection.key("*"))).filter((key) => !/:(lock|watch)$/.test(key)).sort();
    return Promise.all(keys.map(async (key) => [key, await redis.dumpBuffer(key)]));
  });

const home = { gateway: "home", entries: ["entry"], records: [[1, "record"]], stateBytes: 6 };
const remote = { audience: "*", entry: "remote", binds: [], receipts: [], appends: [] };
const event = { id: "home.1.1", summary: "{}", payload: "frame", count: 1 };
const parked = { connection: "home.1", sessionDigest: "d", session: "session", events: [event] };
const SELECT = ["select", "p", "a"];
const PUSH = ["push", "", "item"];
const withOps = (ops) => ({ actors: { ops, isBacklog: false } });
const commit = {
  ...{ lease, number: 1, isLast: false, batch: 1, audience: "*", isLarge: false },
  ...{ progress: [["run-0", "half"]], homes: [home], remote, parked: [parked] },
  ...withOps(encodeActorOps([SELECT, PUSH])),
};

const routes = '@[["nowhere","*"]]';
const MALFORMED = {
  "a count of parked frames": [
    { parked: [{ ...parked, events: [{ ...event, count: "one" }] }] },
    /count is not an int/,
  ],
  "a second home's growth": [{ homes: [home, { ...home, stateBytes: 0.5 }] }, /stateBytes is not an integer/],
  "an op that is unknown": [withOps(encodeActorOps([SELECT, PUSH, ["shove", "", ""]])), /the op shove/],
  "an op that has no actor": [withOps(encodeActorOps([PUSH])), /the op push/],
  "an op's number": [withOps(encodeActorOps([SELECT, PUSH, ["wake", "", "", Number.NaN]])), /the op wake/],
  "ops that are cut short": [withOps(encodeActorOps([SELECT, PUSH]).subarray(0, -1)), /too short/],
  "a route": [{ audience: routes, remote: { ...remote, audience: routes } }, /a route/],
};

for (const [what, [fields, error]] of Object.entries(MALFORMED)) {
  test(`a commit that is malformed leaves nothing applied: ${what}`, async () => {
    const before = await contents();
    await assert.rejects(connection.script("queue/commit", { ...commit, ...fields }), error);
    assert.deepEqual(await contents(), before);
  });
}

test("the same commit is applied when nothing in it is malformed", async () => {
  assert.equal(String(await connection.script("queue/commit", commit)), "applied");
  assert.equal(await connection.client.hget(connection.key(queue, lease.id), "progress:run-0"), "half");
  assert.equal(await connection.client.hlen(connection.key("parked")), 1);
});

let queues = 0;

/** A job in a queue of its own, and what its holders can do with it. */
async function newJob() {
  const queue = inputQueue(`lossy${++queues}`);
  const number = queues + 1;
  const id = `home-${number}`;
  await connection.script("queue/enqueue", { gateway: "home", batches: [{ number, queue, blob: "x" }] });
  const key = (...parts) => connection.key(queue, ...parts);
  return {
    key: key(id),
    isWaiting: async () => (await connection.client.lpos(key("wait"), id)) !== null,
    async take(token) {
      const [header] = await connection.script("queue/take", { token, lines: "q", queues: [queue], watched: [] });
      return { queue, id, token, takes: String(header).split(" ")[2], commits: 0 };
    },
    async commit(lease, number, isLast = false) {
      const progress = [["run-0", `after ${number}`]];
      const args = { lease, number, isLast, batch: 0, audience: "", isLarge: false, homes: [], progress };
      return String(await connection.script("queue/commit", args));
    },
    progress: () => connection.client.hget(key(id), "progress:run-0"),
  };
}

/** What a holder whose second commit Redis has lost may do next. */
const AFTER_A_GAP = {
  "a commit": async (job, lease) => assert.equal(await job.commit(lease, 3), "lost"),
  "the last commit": async (job, lease) => assert.equal(await job.commit(lease, 3, true), "lost"),
  "a renewal": (_job, lease) => connection.script("queue/renew", { leases: [lease] }),
  "a hand-back": (_job, lease) =>
    connection.script("queue/hand-back", { lease, delayMs: 0, progress: [["run-0", "after 2"]] }),
};

for (const [what, goOn] of Object.entries(AFTER_A_GAP)) {
  test(`after a commit that Redis has lost, ${what} records nothing, and the job is queued again at once`, async () => {
    const job = await newJob();
    const lease = await job.take("worker:2:");
    assert.equal(await job.commit(lease, 1), "applied");
    await goOn(job, { ...lease, commits: 2 });
    assert.deepEqual([await job.progress(), await job.isWaiting()], ["after 1", true]);
    assert.equal(await job.commit(await job.take("other:1:"), 1), "applied");
  });
}

test("an expired lease is revived by its holder, and not by a worker whose take of the same count was lost", async () => {
  const job = await newJob();
  const lease = await job.take("worker:3:");
  await connection.client.del(`${job.key}:lock`);
  assert.equal(await job.commit({ ...lease, token: "forgotten:1:" }, 1), "lost");
  assert.equal(await job.commit(lease, 1), "applied");
});
