import type { Broker, Job, Lease } from "@halfsync/broker";
import type { Host, Service } from "@halfsync/host";
import type { Runner } from "@halfsync/runner";
import { COMPLETION_QUEUE } from "@halfsync/wire";
import { COMPLETER_KEEP_MS } from "@halfsync/wire/limits";

/** The single completion executor. Any number may run: the one that holds the lock works, and the others stand by. */
export function startCompleter(host: Pick<Host, "log" | "stopping">, broker: Broker, runner: Runner): Completer {
  const lock = broker.lock("completer");
  const poller = broker.poller();
  let lease: Lease | undefined;

  async function standBy(): Promise<void> {
    while (await runner.room("completions")) {
      lease = await lock.acquire(host.stopping);
      if (lease) await serve(lease);
    }
  }

  async function serve(held: Lease): Promise<void> {
    host.log.info({ token: held.token }, "this completer is the active one");
    // The lease is kept even while a completion blocks the callback thread. Once it is lost, so is the work in hand.
    const keeper = setInterval(async () => (await held.keep()) || runner.handBack(COMPLETION_QUEUE), COMPLETER_KEEP_MS);
    while ((await runner.room("completions")) && held.isHeld) {
      const jobs = await poller.take([COMPLETION_QUEUE], { lease: held });
      for (const job of jobs) runner.startNow(fenced(job, held));
    }
    await runner.finish(COMPLETION_QUEUE);
    clearInterval(keeper);
    await held.release();
  }

  return { ready: () => broker.isConnected, isActive: () => lease?.isHeld ?? false, done: standBy() };
}

/** A job's own lease can outlast the lock. What ran after the lock was lost may have run beside the successor's work. */
function fenced(job: Job, lock: Lease): Job {
  const guarded: Job = {
    data: job.data,
    gateway: job.gateway,
    usage: job.usage,
    nextJobMs: 0,
    setSuspect: (thread, event) => job.setSuspect(thread, event),
    watchDeferral: job.watchDeferral?.bind(job),
    onLost: undefined,
    commit: (commit) => (lock.isHeld ? job.commit(commit) : job.handBack().then(() => false)),
    handBack: (progress, delayMs) => job.handBack(progress, delayMs),
  };
  job.onLost = () => guarded.onLost?.();
  return guarded;
}

export interface Completer extends Service {
  isActive(): boolean;
}
