// The findings about work that is late although there are processes to do it.
import { actorQueue, protocolOfQueue } from "@halfsync/wire";
import { type Finding, warning } from "./finding.ts";
import { jobsIn, oldestJobMs, type Status, takersOf } from "./status.ts";
import { backlogOf, duration, labelsOf, listed, queueLabel } from "./wording.ts";

/** A job or a timer that has waited this long shows that the workers are behind. */
export const BEHIND_MS = 5000;
const OLD_FRAME_MS = 10_000;
/** What has waited this long is named, whatever else is wrong. */
const OVERDUE_MS = 30_000;
/** A worker that has only been able to work for this long is not to blame for what is older. */
const CATCH_UP_MS = 10_000;

const longest = (times: number[]) => Math.max(0, ...times);

export function* pausedQueues(status: Status): Iterable<Finding> {
  const paused = status.queues.filter(({ isPaused }) => isPaused);
  if (paused.length === 0) return;
  yield warning(
    "queue-paused",
    `Paused, so that no job is taken: ${listed(paused.map(({ name }) => name))}. ${backlogOf(status, paused)}`.trim(),
    "Somebody has called BullMQ's pause(), as a queue dashboard can. Resume it there, or call resume().",
  );
}

/** What is late, when no other finding gives a cause. */
export function* unexplainedLateness(status: Status): Iterable<Finding> {
  const findings = [...lateJobs(status), ...lateTimers(status)];
  if (findings.length === 0) return;
  const waitedMs = longest([
    ...status.members.map(({ oldestFrameMs }) => oldestFrameMs),
    ...status.queues.map(oldestJobMs),
    ...status.actors.map(({ overdueMs }) => overdueMs),
  ]);
  const workingMs = status.members
    .filter(({ takes }) => takes.length > 0)
    .map(({ readyMs = Infinity, returnedMs = Infinity, silentMs }) => Math.min(readyMs, returnedMs) + silentMs);
  if (Math.min(...workingMs) >= Math.min(CATCH_UP_MS, waitedMs)) return yield* findings;
  yield warning(
    "catching-up",
    `Workers are catching up on work that has waited ${duration(waitedMs)}.`,
    "It is from before a worker started, or Redis came back. Look again in a few seconds.",
  );
}

/** What is very late, beside findings that may be about something else. Work that nobody may take has its own finding. */
export function* overdueWork(status: Status): Iterable<Finding> {
  const served = status.queues.filter(({ name, isPaused }) => !isPaused && takersOf(status, name).length > 0);
  const waits = served.flatMap((queue) => {
    const wakeMs = status.actors.find(({ protocol }) => actorQueue(protocol) === queue.name)?.overdueMs ?? 0;
    const ms = Math.max(oldestJobMs(queue), wakeMs);
    return ms >= OVERDUE_MS ? `${queueLabel(queue.name)} (${duration(ms)})` : [];
  });
  if (waits.length === 0) return;
  yield warning(
    "overdue",
    `Work is overdue for ${listed(waits)}.`,
    "If the findings above do not explain that, a callback is slow, or there is more work than can be run.",
  );
}

function* lateJobs(status: Status): Iterable<Finding> {
  const { members, queues } = status;
  const behind = queues.filter(({ oldestWaitingMs }) => oldestWaitingMs >= BEHIND_MS);
  const { work, completions } = Object.groupBy(behind, ({ name }) => (protocolOfQueue(name) ? "work" : "completions"));
  if (work) {
    const problem = `Workers are behind on ${labelsOf(work)}: ${backlogOf(status, work)}`;
    yield warning("behind", problem, "Add workers or lf members.");
  }
  if (completions) {
    const problem = `Completions are behind: ${backlogOf(status, completions)}`;
    yield warning("behind", problem, "Make onCompletion quicker, or key fewer messages.");
  }
  const frameMs = longest(members.map(({ oldestFrameMs }) => oldestFrameMs));
  const hasOldFrame = !work && frameMs >= OLD_FRAME_MS;
  if (hasOldFrame) {
    // A gateway's figures are up to an announcement old, and those of the queues are fresh.
    const advice = queues.some((queue) => jobsIn(queue) > 0)
      ? "A callback awaits something slow, or one connection sends faster than its callbacks run."
      : "No job holds it now. Unless it has just been handled, its client does not read what it is sent.";
    const problem = `A frame has been unfinished for ${duration(frameMs)}, though the queues are moving.`;
    yield warning("old-frames", problem, advice);
  }
  // Posts, timers and completions pass no gateway, so only their jobs show them.
  const held = queues.filter(
    (queue) =>
      oldestJobMs(queue) >= OVERDUE_MS &&
      !behind.includes(queue) &&
      !(hasOldFrame && members.some(({ unfinishedFrames }) => unfinishedFrames?.[queue.name])),
  );
  if (held.length === 0) return;
  yield warning(
    "old-jobs",
    `A job of ${labelsOf(held)} has been taken, and is unfinished after ${duration(longest(held.map(oldestJobMs)))}.`,
    "A callback awaits something slow. It fails at its timeoutMs, and the log then names it.",
  );
}

function* lateTimers({ actors }: Status): Iterable<Finding> {
  const late = actors.filter(({ overdueMs }) => overdueMs >= BEHIND_MS);
  if (late.length === 0) return;
  const lateBy = duration(longest(late.map(({ overdueMs }) => overdueMs)));
  yield warning(
    "overdue-timers",
    `The timers of the actors of ${listed(late.map(({ protocol }) => protocol))} are ${lateBy} late.`,
    "More are due than the workers can run. Add workers, or spread the timers over time.",
  );
}
