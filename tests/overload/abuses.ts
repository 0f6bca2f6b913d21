import { frame, paddedPing } from "./frames.ts";
import { requestOnce } from "./quiet-client.ts";

const isAboveZero = (metric) => async (setup) => (await setup.deployment.metric(metric)) > 0;
const hasRetried = isAboveZero("halfsync_retries_total");
const hasPaused = isAboveZero("halfsync_paused_connections");
const eachAnswered = (times) => (setup) => setup.abusers.tally.fewestReplies >= times;
const eachAnsweredAndKept = (times) => (setup) => eachAnswered(times)(setup) && setup.abusers.tally.closes === 0;
const hasReconnected = ({ abusers }) => abusers.tally.closes >= 5 * abusers.tally.count;

/** A process may open only so many files, so past `mostCount` a larger scale gives each client more state instead. */
const stateHoarders = (bytes) => ({ count: 4000, mostCount: 16_000, sends: (factor) => frame("keep", bytes * factor) });
const keyedFlood = (key) => ({
  count: 100,
  sends: frame("confirm", key.padEnd(1000)),
  times: 100,
  behaviour: "keeps-sending",
});

/**
 * The abuses, at scale 1, with their sizes in these units. Only `clients` and `hasTakenEffect` are required.
 *
 * - `clients`: `count` clients each send the frame `sends`, repeated `times` times, and then follow a `behaviour` from
 *   `abuser-group.ts`. `mostCount` caps the scaled count. `sends` is then a function of the ratio of wanted to actual clients.
 * - `protocol`: where they connect, if not to `abused`. A quiet client joins them there, unless `isUnserved`.
 * - `secondGateway`: starts a second gateway. With `"abused"` the clients connect to it, and with `"idle"` nobody does.
 * - `env(scale)` and `workerEnv`: settings for every process, and for the first workers.
 * - `prepare(setup)`, `begin(setup)` and `end(setup)`: what is done to the deployment before the clients start, just after,
 *   and once they have left.
 * - `hasTakenEffect(setup)`: whether the abuse has taken place in full. The trial keeps it going until then.
 */
export const abusesOf = (KB, MB = 1000 * KB) => ({
  flood: {
    clients: { count: 250, sends: paddedPing(KB), times: 640, behaviour: "keeps-sending" },
    hasTakenEffect: eachAnswered(1),
  },
  "costly-flood": {
    clients: { count: 1000, sends: frame("spin", 2), times: 100, behaviour: "keeps-sending" },
    hasTakenEffect: ({ abusers }) => abusers.tally.replies >= 500,
  },
  "large-frames": {
    clients: { count: 100, sends: paddedPing(MB), times: 2, behaviour: "keeps-sending" },
    hasTakenEffect: ({ abusers }) => abusers.tally.replies >= abusers.tally.count,
  },
  "half-frames": {
    clients: { count: 400, sends: "x".repeat(500 * KB) },
    hasTakenEffect: hasPaused,
  },
  junk: {
    clients: { count: 10, sends: `{bad\n${paddedPing(8).repeat(20 * KB)}`, behaviour: "reconnects" },
    hasTakenEffect: isAboveZero("halfsync_refused_bytes_total"),
  },
  churn: {
    clients: { count: 100, sends: frame("ping"), behaviour: "reconnects", stayMs: 0 },
    hasTakenEffect: hasReconnected,
  },
  "non-readers": {
    clients: { count: 100, sends: frame("fetch", 64 * KB), times: 200, behaviour: "never-reads" },
    hasTakenEffect: async ({ gateway }) => (await gateway.metric("halfsync_buffered_bytes", '"out"')) > MB,
  },
  "huge-replies": {
    clients: { count: 500, sends: frame("fetchSlowly", MB) },
    hasTakenEffect: eachAnsweredAndKept(1),
  },
  "broadcast-burst": {
    clients: { count: 1000, greeting: frame("join") },
    begin: ({ gateway }) =>
      Promise.all(Array.from({ length: 10 }, () => requestOnce(gateway, "abused", frame("publish", 64 * KB)))),
    hasTakenEffect: eachAnsweredAndKept(10),
  },
  "timer-storm": {
    clients: { count: 200, sends: frame("setTimers", 100) },
    hasTakenEffect: eachAnswered(3),
  },
  "large-state": {
    clients: stateHoarders(100 * KB),
    hasTakenEffect: hasRetried,
  },
  "growing-state": {
    clients: { count: 200, sends: frame("keep", 500 * KB), behaviour: "keeps-sending" },
    hasTakenEffect: hasRetried,
  },
  "failing-dependency": {
    clients: { count: 200, sends: frame("query"), behaviour: "reconnects", stayMs: 200 },
    // With limits this low, a few seconds of reconnecting exceed both, as a long outage would exceed the defaults.
    env: (scale) => ({ HALFSYNC_CONCURRENCY: `${500 * scale}`, HALFSYNC_MAX_CONNECTIONS: `${1000 * scale}` }),
    hasTakenEffect: async (setup) => hasReconnected(setup) && (await hasRetried(setup)),
  },
  "parking-burst": {
    protocol: "impatient",
    clients: { count: 1000, sends: frame("query", "x".repeat(200)), times: 300 },
    hasTakenEffect: isAboveZero("halfsync_events_parked_total"),
  },
  "no-worker": {
    protocol: "optional",
    isUnserved: true,
    workerEnv: { LACKS_OPTIONAL: "1" },
    clients: { count: 250, greeting: null, sends: paddedPing(KB), times: 640 },
    hasTakenEffect: hasPaused,
    end: ({ deployment, workerRole }) => deployment.add(workerRole),
  },
  "no-completer": {
    clients: keyedFlood("order"),
    prepare: ({ deployment }) => Promise.all(deployment.running("completer").map((completer) => completer.stop())),
    hasTakenEffect: ({ abusers }) => abusers.tally.replies >= 5 * abusers.tally.count,
    end: ({ deployment, mode }) => mode === "hsha" && deployment.add("completer"),
  },
  "failing-completions": {
    clients: keyedFlood("needs-database"),
    hasTakenEffect: hasRetried,
  },
  "bad-canary": {
    clients: { count: 50, sends: frame("ping"), behaviour: "keeps-sending" },
    async prepare(setup) {
      setup.canary = await setup.deployment.add(setup.workerRole, { IS_BAD_RELEASE: "1" });
    },
    hasTakenEffect: async (setup) => eachAnsweredAndKept(20)(setup) && (await hasRetried(setup)),
    end: ({ canary }) => canary.stop(),
  },
  "frozen-gateway": {
    secondGateway: "idle",
    clients: { count: 10, sends: frame("publish", MB), times: 4, behaviour: "keeps-sending" },
    prepare: ({ secondGateway }) => secondGateway.signal("SIGSTOP"),
    hasTakenEffect: ({ abusers }) => abusers.tally.replies > 0,
    end: ({ secondGateway }) => secondGateway.signal("SIGCONT"),
  },
  "dead-gateway": {
    secondGateway: "abused",
    clients: { count: 1000, sends: frame("fetchSlowly", 100 * KB) },
    async begin({ secondGateway, abusers }) {
      const hasRead = async () =>
        (await secondGateway.metric("halfsync_frames_received_total")) >= 2 * abusers.tally.count;
      await secondGateway.until("it has read the requests", hasRead);
      await secondGateway.kill();
    },
    hasTakenEffect: ({ abusers }) => abusers.tally.closes === abusers.tally.count,
  },
  "dead-gateway-with-state": {
    secondGateway: "abused",
    clients: stateHoarders(100 * KB),
    async begin(setup) {
      await setup.secondGateway.until("state fills its share", () => hasRetried(setup));
      await setup.secondGateway.kill();
    },
    hasTakenEffect: ({ deployment }) => deployment.logs.some(({ saving }) => saving),
  },
});

export const ABUSES = abusesOf(1000);

/** An abuse's `clients` at a scale, as plain data. */
export function scaled(clients, scale) {
  const wanted = Math.ceil(clients.count * scale);
  const count = Math.min(wanted, clients.mostCount ?? wanted);
  return { ...clients, count, ...(clients.mostCount && { sends: clients.sends(wanted / count) }) };
}
