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
