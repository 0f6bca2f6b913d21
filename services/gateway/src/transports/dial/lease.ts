import type { Broker } from "@halfsync/broker";
import { sleep } from "@halfsync/host/clock";

/**
 * A holder that is cut off from Redis cannot tell whether the others are too, so it must let go when its lease ends.
 * The lease is long enough to ride out a restart of Redis, and that is also how long a killed holder is missed.
 */
const LEASE_MS = 10_000;
const CHECK_MS = 100;
/** A new holder waits this long, for the last one to notice its loss. A Redis that came back empty gives no warning. */
const HANDOVER_MS = 1500;

/** Does the work whenever this process holds the lock, until `stopping` aborts. The work must end once it is `lost`. */
export async function whileHolding(
  broker: Broker,
  name: string,
  stopping: AbortSignal,
  work: (lost: AbortSignal) => Promise<void>,
): Promise<void> {
  const lock = broker.lock(name, LEASE_MS);
  for (;;) {
    const lease = await lock.acquire(stopping);
    if (!lease) return;
    const lost = new AbortController();
    let isRenewing = false;
    // A renewal hangs on a silent link, so the check does not wait for it.
    const timer = setInterval(() => {
      if (!lease.isHeld) lost.abort();
      if (isRenewing) return;
      isRenewing = true;
      void lease.keep().then(() => {
        isRenewing = false;
      });
    }, CHECK_MS);
    await sleep(HANDOVER_MS, stopping);
    await work(lost.signal);
    clearInterval(timer);
    await lease.release();
  }
}
