import type { Broker } from "@halfsync/broker";
import type { Host } from "@halfsync/host";
import { sleep } from "@halfsync/host/clock";
import { nameOf, tooOld } from "@halfsync/status";

const LOOK_MS = 250;

/** Resolves once no process is registered that is too old to work beside, or this one is stopping. */
export async function awaitUpgrade(broker: Broker, { log, stopping }: Pick<Host, "log" | "stopping">): Promise<void> {
  for (let hasWarned = false; !stopping.aborted; await sleep(LOOK_MS, stopping)) {
    const old = await broker.members().then(tooOld, () => undefined);
    if (old?.length === 0) return;
    if (!old || hasWarned) continue;
    log.warn({ processes: old.map(nameOf) }, "taking no job until these processes of an older release have stopped");
    hasWarned = true;
  }
}
