import type { Broker } from "@halfsync/broker";
import { sleep } from "@halfsync/host/clock";
import { oneAtATime } from "@halfsync/host/one-at-a-time";
import { DIAL_HAND_OVER_MS, DIAL_KEEP_MS, DIAL_LEASE_MS } from "@halfsync/wire/limits";

/** Does the work whenever this process holds the lock, until `stopping` aborts. The work must end once it is `lost`. */
export async function whileHolding(
  broker: Broker,
  name: string,
  stopping: AbortSignal,
  work: (lost: AbortSignal) => Promise<void>,
): Promise<void> {
  const lock = broker.lock(name, DIAL_LEASE_MS);
  for (;;) {
    const lease = await lock.acquire(stopping);
    if (!lease) return;
    const lost = new AbortController();
    const keep = oneAtATime(() => lease.keep());
    // A renewal hangs on a silent link, so the check does not wait for it.
    const timer = setInterval(() => {
      if (!lease.isHeld) lost.abort();
      void keep();
    }, DIAL_KEEP_MS);
    await sleep(DIAL_HAND_OVER_MS, stopping);
    await work(lost.signal);
    clearInterval(timer);
    await lease.release();
  }
}
