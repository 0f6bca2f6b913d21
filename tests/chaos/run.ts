import { busyKeys } from "../harness/keys.ts";
import { until } from "../harness/until.ts";
import { History } from "./history.ts";
import { Stage } from "./stage.ts";
import { Traffic } from "./traffic.ts";

const SETTLE_MS = 60_000;

/**
 * Drives traffic for as long as `disturb` takes, lets everything settle, and returns the history.
 * `inspect` gets the last look, when only the workers and Redis are left.
 */
export async function run(options, disturb, inspect = async (_stage) => {}) {
  const history = new History(options.mode);
  const stage = new Stage();
  let traffic;
  let listening;
  try {
    await stage.start(options.mode, history);
    listening = setInterval(() => stage.hearWitness(), 20);
    traffic = new Traffic(stage, history, options);
    await disturb(stage);
    traffic.stop();
    await settle(stage, traffic);
    clearInterval(listening);
    if (history.breaches.length === 0) await checkIdle(stage);
    await inspect(stage);
  } finally {
    clearInterval(listening);
    await traffic?.abort();
    await stage.stop();
  }
  return history;
}

/** Once the faults have stopped, all that is owed must come. */
async function settle({ history }, traffic) {
  const isSettled = () => history.breaches.length > 0 || traffic.waiting.length + history.unsettled.length === 0;
  if (await until("the end", isSettled, SETTLE_MS).catch(() => false)) return;
  for (const { id, answered, sent } of traffic.waiting) history.breach("kept", `${id} is stuck at ${answered}/${sent}`);
  for (const { id, close, completed } of history.unsettled) {
    if (close) history.breach("completion", `${id} got ${completed.size} of ${close.keyed} completions`);
    else history.breach("close", `${id} never got its close`);
  }
}

/** With the gateways gone, nothing may be left in Redis: no job, session, receipt or parked frame. */
async function checkIdle(stage) {
  stage.witness.destroy();
  await Promise.all([stage.witnessSlot, ...stage.slots.gateway].map((slot) => slot.stop("SIGTERM")));
  const isIdle = async () => (await busyKeys(stage.deployment)).length === 0;
  if (await until("idle keys", isIdle, SETTLE_MS).catch(() => false)) return;
  stage.history.breach("bounded", `Redis still holds ${(await busyKeys(stage.deployment)).join(", ")}`);
}
