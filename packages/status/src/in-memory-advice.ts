import type { Finding } from "./finding.ts";

const ONE_THREAD =
  "This process runs every callback on one thread. Make them quicker, or set REDIS_URL to use more processes.";
const SEE_LOG = 'Look for "a callback failed" in this process\'s log.';

/** By a finding's code. The usual advice for these needs Redis: a command, a second worker, or more `maxmemory`. */
const ADVICE: Record<string, string> = {
  parked:
    'Look for "gave up on an event" in this process\'s log. In memory, parked frames cannot be replayed, and a restart drops them. ' +
    "Set REDIS_URL to keep future ones.",
  "share-full": `In-memory queues cannot be enlarged, and a restart empties them. ${SEE_LOG} If none fails, keep less, or set REDIS_URL.`,
  behind: ONE_THREAD,
  "overdue-timers": ONE_THREAD,
  retrying: SEE_LOG,
  "logins-failing": 'Look for "onUpgrade" in this process\'s log.',
  "actors-retrying": SEE_LOG,
  "slow-hand-over": `The frames and onClose of the older connection come first. ${SEE_LOG}`,
  "actor-full": `${SEE_LOG} If none fails, send that actor less, or check that its device acknowledges deliveries.`,
};

/** The finding with advice that works when the queues are in memory. */
export function forInMemory(finding: Finding): Finding {
  return { ...finding, advice: ADVICE[finding.code] ?? finding.advice };
}
