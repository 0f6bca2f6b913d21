// The findings about attempts that fail. Those of actors are in actor-diagnosis.ts.
import { isActorQueue, isTaskQueue, protocolOfQueue } from "@halfsync/wire";
import { badWorkersOf } from "./comparisons.ts";
import { type Finding, warning } from "./finding.ts";
import { isSilent, type Member, type Status, takersOf } from "./status.ts";
import { counted, listed, namesOf } from "./wording.ts";

const KINDS = ["frame", "task", "completion"] as const;
type Kind = (typeof KINDS)[number];

const kindOf = (queue: string): Kind => (isTaskQueue(queue) ? "task" : protocolOfQueue(queue) ? "frame" : "completion");

/** What members say waits for a retry. They know the queue only of what has gone back to the broker. */
function reportedBy(members: Member[]): Record<Kind, number> {
  const counts = { frame: 0, task: 0, completion: 0 };
  for (const { role, backingOff, backingOffByQueue = {} } of members) {
    let rest = backingOff;
    for (const [queue, runs] of Object.entries(backingOffByQueue)) {
      counts[kindOf(queue)] += runs;
      rest -= runs;
    }
    counts[role === "completer" ? "completion" : "frame"] += Math.max(0, rest);
  }
  return counts;
}

/** A delayed job holds at least one retry, and outlives the process in which it failed. */
function delayedJobs(status: Status, kind: Kind): number {
  return status.queues
    .filter(({ name }) => !isActorQueue(name) && kindOf(name) === kind && takersOf(status, name).length > 0)
    .reduce((sum, { delayed }) => sum + delayed, 0);
}

const seeLogs = (members: Member[]) =>
  `Look for "a callback failed" in ${members.length > 0 ? `the log of ${namesOf(members)}` : "the workers' logs"}.`;

/** The retries on a bad worker have the same cause, and get no finding of their own. */
export function* failingAttempts(status: Status): Iterable<Finding> {
  const bad = badWorkersOf(status);
  if (bad.length > 0) {
    yield warning(
      "bad-worker",
      `Callbacks fail on ${namesOf(bad)}, and succeed elsewhere.`,
      'It may have a bad release or bad settings. Look for "a callback failed" in its log, and stop it or roll it back.',
    );
  }
  const others = status.members.filter((member) => !bad.includes(member));
  const reported = reportedBy(others);
  const waiting = KINDS.map((kind) => ({
    kind,
    count: Math.max(reported[kind], bad.length > 0 ? 0 : delayedJobs(status, kind)),
  })).filter(({ count }) => count > 0);

  if (waiting.length > 0) {
    const verb = waiting.length === 1 && waiting[0]?.count === 1 ? "is" : "are";
    const wayOut = waiting.some(({ kind }) => kind === "frame")
      ? " To end a connection's retries: halfsync give-up --connection ID"
      : "";
    yield warning(
      "retrying",
      `${listed(waiting.map(({ kind, count }) => counted(count, kind)))} ${verb} being retried, since a callback fails.`,
      seeLogs(others.filter(({ backingOff }) => backingOff > 0)) + wayOut,
    );
  } else if (bad.length === 0 && status.actors.every(({ retrying }) => retrying.count === 0)) {
    yield* briefFailures(others);
  }
}

/** A retry that soon succeeds is seldom caught waiting. */
function* briefFailures(members: Member[]): Iterable<Finding> {
  const failing = members.filter((member) => member.perSecond.retries > 0 && !isSilent(member));
  if (failing.length === 0) return;
  const rate = failing.reduce((sum, { perSecond }) => sum + perSecond.retries, 0);
  yield warning("retrying", `Callbacks fail ${counted(rate, "time")} a second, and are retried.`, seeLogs(failing));
}
