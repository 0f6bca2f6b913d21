import { keyOf } from "../harness/keys.ts";
import { withRedis } from "../harness/redis.ts";
import { until } from "../harness/until.ts";
import { frame } from "./frames.ts";

const KB = 1000;
/** The inboxes are never quite empty, since the quiet client's frames pass through one. */
const QUIET_BYTES = 2 * KB;

const metricReaches = (metric, least) => async (setup) => (await setup.deployment.metric(metric)) >= least;
const inRedis = ({ deployment }, read) =>
  withRedis(deployment.redis.url, (redis) => read(redis, (name) => keyOf(deployment, name)));

/** Whether an inbox or a mailbox has reached the part of `maxmemory` that it may take. */
const isFull = (part) => (setup) =>
  inRedis(setup, async (redis, key) => {
    const [, maxmemory] = await redis.config("GET", "maxmemory");
    return (await redis.zscore(key("actors:weights"), part)) >= (0.9 * maxmemory) / 64;
  });

/** The recovery is not over until all that was posted has been handled. */
const inboxesEmpty = (setup) =>
  inRedis(setup, (redis, key) =>
    until("empty inboxes", async () => (await redis.hget(key("usage"), "posts:acting:actors")) < QUIET_BYTES),
  );

const abuse = (clients, hasTakenEffect) => ({
  protocol: "acting",
  env: () => ({ HAS_ACTORS: "1" }),
  clients,
  hasTakenEffect,
  end: inboxesEmpty,
});

/** The abuses of actors, in the form of `abuses.ts`. The quiet client on their protocol has an actor of its own. */
export const ACTOR_ABUSES = {
  "post-flood": abuse(
    { count: 250, sends: frame("post", ["popular", "work", "x".repeat(KB)]), times: 100, behaviour: "keeps-sending" },
    isFull("inbox:acting@popular"),
  ),
  "unacked-mailbox": abuse(
    { count: 100, sends: frame("deliver", "x".repeat(KB)), times: 50, behaviour: "keeps-sending" },
    isFull("mailbox:acting@offline"),
  ),
  "room-flood": abuse(
    { count: 250, greeting: frame("enter"), sends: frame("publish", "x".repeat(100)), times: 2000 },
    ({ abusers }) => abusers.tally.fewestReplies >= 1000,
  ),
  "alarms-at-once": abuse(
    { count: 200, sends: frame("setAlarms", 100) },
    metricReaches("halfsync_actor_events_handled_total", 40_000),
  ),
  "failing-posts": abuse(
    { count: 200, sends: frame("post", [null, "query"]), times: 20, behaviour: "reconnects", stayMs: 200 },
    metricReaches("halfsync_retries_total", 1000),
  ),
};
