import { setTimeout as sleep } from "node:timers/promises";
import { RedisBroker } from "@halfsync/broker-redis";
import { diagnose } from "@halfsync/status";
import { checkCounts } from "../chaos/recount.ts";
import { SILENT_LOG } from "../harness/silent-log.ts";

const LOOK_MS = 250;
const LOOKS_PER_READING = 40;
const LONG_WAIT_MS = 30_000;
/** Past its budget, a gateway lets each connection buffer a little, and a few finish a large frame. */
const MOST_TIMES_BUDGET = 2;

/**
 * Checks what must hold at any time, for as long as the run lasts. A wait that the status does not name is added to
 * `unnamed`, and does not end the run, so that the run still shows whether it ever ends.
 */
export async function watch(cluster, workloads, unnamed) {
  const { deployment, checker } = cluster;
  const broker = new RedisBroker(deployment.env.REDIS_URL, deployment.env.HALFSYNC_PREFIX, SILENT_LOG);
  const budget = Number(deployment.env.HALFSYNC_MAX_BUFFERED_BYTES);
  for (let looks = 1; ; looks++) {
    await sleep(LOOK_MS);
    for (const { name, gateway } of deployment.running("gateway")) {
      const bytes = Math.max(gateway?.inputLimit.used, gateway?.outputLimit.used);
      if (bytes > MOST_TIMES_BUDGET * budget)
        checker.breach("bounded", `${name} holds ${bytes} bytes, with a budget of ${budget}`);
    }
    if (looks % LOOKS_PER_READING !== 0) continue;

    const longWaits = () =>
      workloads.flatMap(({ waits = [] }) => waits).filter(([, , since]) => performance.now() - since > LONG_WAIT_MS);
    const status = await broker.status().catch(() => undefined);
    if (!status) continue;
    const [longWait] = longWaits();
    if (longWait && unnamed.length === 0 && diagnose(status).length === 0) {
      unnamed.push(
        `${checker.seconds.toFixed(1)} s: the status finds nothing wrong, though for half a minute ${longWait[1]}`,
      );
    }
    void checkCounts(cluster).catch(() => {});
  }
}
