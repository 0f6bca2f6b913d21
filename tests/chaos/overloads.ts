import { setTimeout as sleep } from "node:timers/promises";
import { redisFigure } from "../harness/keys.ts";
import { until } from "../harness/until.ts";
import { Abusers } from "../overload/abusers.ts";
import { ABUSES, scaled } from "../overload/abuses.ts";
import { requestOnce } from "../overload/quiet-client.ts";

/** Other faults may explain a wait this long. After it they are suspended, and the wait may last UNEXCUSED_MS more. */
const EXCUSED_MS = 5000;
const UNEXCUSED_MS = 30_000;
const POLL_MS = 200;

/** The abuses that clients can commit alone. Harm to processes comes from the other faults. */
const needsOnlyClients = (abuse) =>
  Object.keys(abuse).every((key) => ["clients", "protocol", "env", "hasTakenEffect"].includes(key));

/** Those abuses as faults. `scale` applies to the number of clients, and `durationsMs` has the least and the most. */
export function overloadsOf({ abuses = ABUSES, Clients = Abusers, scale = 0.1, durationsMs = [1000, 4000] } = {}) {
  const faultOf = (name, { clients, protocol = "abused" }) => {
    const connect = (gateway) => new Clients(gateway.port(protocol), scaled(clients, scale));
    return (cluster, random) => overload(cluster, random, { name, protocol, connect, durationsMs });
  };
  const chosen = Object.entries(abuses).filter(([, abuse]) => needsOnlyClients(abuse));
  return Object.fromEntries(chosen.map(([name, abuse]) => [name, faultOf(name, abuse)]));
}

/** Abuses one gateway until a quiet client has been answered there in spite of it. Then that gateway must recover. */
async function overload(cluster, random, { name, protocol, connect, durationsMs }) {
  const slot = random.pick(cluster.slots.gateway);
  const durationMs = random.between(...durationsMs);
  const gateway = await until("a gateway", () => !slot.isDisrupted && slot.process, 120_000);
  const isAnswered = () =>
    Promise.all([protocol, "other"].map((each) => requestOnce(slot.process, each, undefined, EXCUSED_MS)));
  const abusers = connect(gateway);

  await requireEventually(cluster, `clients could not connect for the ${name}`, () => abusers.tally);
  cluster.abuseFlag.raise();
  abusers.start();
  await sleep(durationMs);
  await requireEventually(cluster, `a quiet client was not answered during the ${name}`, isAnswered);
  await abusers.leave();
  cluster.abuseFlag.lower();

  const areGone = async () => (await slot.process.metric("halfsync_connections", `"${protocol}"`)) === 0;
  await requireEventually(
    cluster,
    `the ${name} was not over once its clients had left`,
    async () => (await areGone()) && isAnswered(),
  );
}

/** Records a breach unless the condition comes to hold, at the latest with other faults suspended. A throw counts as false. */
async function requireEventually(cluster, breach, condition) {
  const poll = async () => (await (async () => condition())().catch(() => false)) || sleep(POLL_MS, false);
  const holdsWithin = (ms) => until(breach, poll, ms).catch(() => false);
  if (await holdsWithin(EXCUSED_MS)) return;
  if (!(await cluster.schedule.withoutOtherFaults(() => holdsWithin(UNEXCUSED_MS))))
    cluster.checker.breach("fair", breach);
}

/** Redis forgets its peak when it restarts, so this comes before each of its faults, and at the end. */
export async function checkRedisPeak({ redis, checker }) {
  const [peak, limit] = await Promise.all(["used_memory_peak", "maxmemory"].map((name) => redisFigure(redis, name)));
  checker.totals.redisPeakMiB = Math.max(checker.totals.redisPeakMiB, Math.round(peak / 2 ** 20));
  if (peak > limit) checker.breach("bounded", `Redis reached ${peak} bytes, and its maxmemory is ${limit}`);
}
