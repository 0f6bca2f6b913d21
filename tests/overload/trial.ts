import { setTimeout as sleep } from "node:timers/promises";
import { busyKeys, redisFigure, storedSessions } from "../harness/keys.ts";
import { until } from "../harness/until.ts";
import { frame } from "./frames.ts";
import { MemoryWatch } from "./memory.ts";
import { requestOnce } from "./quiet-client.ts";
import { setUpTrial } from "./setup.ts";

/** Garbage waits for its collection, so a process may grow by this many times its budget. */
const SLACK = 3;
/** Budgets, in multiples of HALFSYNC_MAX_BUFFERED_BYTES. A gateway has one for input and one for output. */
const BUDGETS = { gateway: 2, worker: 4 };
/** How long a trial waits for an answer or for recovery, before it gives up. */
const TIMEOUT_MS = 30_000;
/** Each poll costs the deployment some work, so polls are spaced out. */
const POLL_MS = 200;

export const toMiB = (bytes) => Math.round(bytes / 2 ** 20);

/**
 * Runs one abuse on a deployment of its own. Returns the figures, and in `problems` each rule that was broken.
 *
 * The abuse lasts `durationMs`. If `mustServe`, it goes on until it has taken effect and the quiet clients have been
 * answered in spite of it. The deployment must be back to normal within `recoveryMs` of its end.
 */
export async function runTrial(scope, abuse, options) {
  const setup = await setUpTrial(scope, abuse, options);
  const { deployment, flag, abusers, quiet } = setup;
  const problems = [];
  const attempt = (what, step) => step().catch((error) => void problems.push(`${what}: ${error.message}`));

  await abuse.prepare?.(setup);
  const started = () => deployment.processes.filter(({ logs }) => logs.some(({ msg }) => msg === "ready"));
  const memory = new MemoryWatch(() => [deployment.redis.child, ...started()].filter(({ hasExited }) => !hasExited));
  scope.after(() => memory.stop());

  flag.raise();
  abusers.start();
  for (const client of Object.values(quiet)) client.start();
  await attempt("the abuse", () => Promise.all([abuse.begin?.(setup), sleep(options.durationMs)]));
  if (options.mustServe) {
    await attempt("the abuse", () =>
      pollUntil(
        () => `it to take effect, at ${JSON.stringify(abusers.tally)}`,
        () => abuse.hasTakenEffect(setup),
      ),
    );
    await attempt("during the abuse", () => assertServes(setup));
  }
  await abusers.leave();
  flag.lower();

  const recoveryMs = await attempt("after the abuse", () => timeRecovery(setup, abuse));
  if (recoveryMs > options.recoveryMs) problems.push(`recovery took ${Math.round(recoveryMs)} ms`);
  for (const [name, { error }] of Object.entries(quiet)) {
    if (error) problems.push(`the quiet client on the ${name} protocol: ${error.message}`);
  }
  const bounds = await measureBounds(deployment, memory, options);
  for (const [name, { bytes, limit }] of Object.entries(bounds)) {
    if (bytes > limit) problems.push(`${name}: ${toMiB(bytes)} MiB is over ${toMiB(limit)}`);
  }
  return { same: quiet.same?.figures, other: quiet.other.figures, bounds, recoveryMs, problems };
}

const pollUntil = (what, condition) =>
  until(what, async () => (await condition()) || sleep(POLL_MS, false), TIMEOUT_MS);

/** Each quiet client is answered for a ping that it has yet to send, and so is a new client of the other protocol. */
function assertServes({ gateway, quiet }) {
  const answers = Object.entries(quiet).map(([name, { waitsMs }]) => {
    const enough = waitsMs.length + 2;
    return until(`an answer on the ${name} protocol`, () => waitsMs.length >= enough, TIMEOUT_MS);
  });
  return Promise.all([...answers, requestOnce(gateway, "other")]);
}

/** Normal means that every abuser has had its close, that no job is left, and that a new client can store state again. */
async function timeRecovery(setup, abuse) {
  const { deployment, gateway, protocol, quiet } = setup;
  const endedAt = performance.now();
  const clients = Object.values(quiet);
  await abuse.end?.(setup);

  let left;
  await pollUntil(
    () => `the abusers' closes, at ${JSON.stringify(left)}`,
    async () => {
      left = { connections: await gateway.metric("halfsync_connections"), sessions: await storedSessions(deployment) };
      return left.connections <= clients.length && left.sessions <= clients.length;
    },
  );
  await Promise.all(clients.map((client) => client.stop()));
  await pollUntil(
    () => `the queues to empty of ${left.length} keys, such as ${left.slice(0, 3)}`,
    async () => {
      left = (await busyKeys(deployment)).filter((key) => /^(input|completions)-/.test(key));
      return left.length === 0;
    },
  );
  await requestOnce(gateway, protocol, frame("keep", 100_000));
  return performance.now() - endedAt;
}

async function measureBounds({ redis, processes }, memory, { maxmemory, budget }) {
  const growth = (kind) => ({
    bytes: memory.growthOf(processes.filter(({ role }) => (role === "gateway") === (kind === "gateway"))),
    limit: SLACK * BUDGETS[kind] * budget,
  });
  const peak = await redisFigure(redis, "used_memory_peak");
  return { redis: { bytes: peak, limit: maxmemory }, gateway: growth("gateway"), worker: growth("worker") };
}
