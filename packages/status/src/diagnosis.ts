import { LEVEL } from "@halfsync/wire";
import { NEARLY_FULL_PART } from "@halfsync/wire/limits";
import { actorCauses, fullActors } from "./actor-diagnosis.ts";
import { mismatchesOf, tooOld } from "./comparisons.ts";
import { durabilityFindings } from "./durability.ts";
import { critical, type Finding, warning } from "./finding.ts";
import { forInMemory } from "./in-memory-advice.ts";
import { BEHIND_MS, overdueWork, pausedQueues, unexplainedLateness } from "./lateness.ts";
import { lossFindings } from "./losses.ts";
import { missingGateway, missingWorkers } from "./missing-roles.ts";
import { failingAttempts } from "./retries.ts";
import { isSilent, type Member, type ShareStatus, type Status } from "./status.ts";
import { counted, duration, isBlocked, mebibytes, memoryUse, nameOf, namesOf } from "./wording.ts";

/** State that would not fit is refused whole, so a share can be full before its room is 0. This is a part of what it holds. */
const LEAST_ROOM = 0.05;
/** In a full Redis no share has room. One that holds less than this part of `maxmemory` is not the cause. */
const LEAST_HELD = 0.01;

/** For each share: what it holds, what follows when it is full, and what frees it. */
const SHARE_WORDING: Record<ShareStatus["share"], { holds: string; effect: string; remedy: string }> = {
  state: {
    holds: "state",
    effect: "A callback whose state, timers or deliveries would not fit fails with HS_FULL.",
    remedy: "Keep less state, close connections, erase actors or give them a ttlMs, or raise maxmemory.",
  },
  parked: {
    holds: "parked frames",
    effect: "Without room, frames that fail wait, and undecodable input is refused.",
    remedy: 'Replay or drop them with "halfsync parked", or raise maxmemory.',
  },
  queued: {
    holds: "queued frames",
    effect: "Without room, backlogs wait in the gateways.",
    remedy: 'Add workers, or find the cause with "halfsync connections --sort bytes".',
  },
  posts: {
    holds: "posts and tasks",
    effect: "Without room, a callback that posts or starts a task fails with HS_FULL, and callers outside are refused.",
    remedy: "Check that the actors' callbacks succeed and keep up, add workers, or raise maxmemory.",
  },
  completions: {
    holds: "completions",
    effect: "Without room, a callback that sends a keyed message fails with HS_FULL.",
    remedy: "Check that a completer or an lf member runs and keeps up, or raise maxmemory.",
  },
};

/** The checks for what would explain work that is late. */
const CAUSES = [
  missingGateway,
  missingWorkers,
  pausedQueues,
  oldReleases,
  nearlyFull,
  fullShares,
  stuckMembers,
  failingAttempts,
  actorCauses,
];

/** What is wrong with a deployment, causes before their symptoms. Empty if all is well. */
export function diagnose(status: Status): Finding[] {
  const { writeRefusal } = status;
  // No process can announce itself meanwhile, so any other finding would mislead.
  if (writeRefusal) return [critical("redis-refuses-writes", writeRefusal.problem, writeRefusal.advice)];
  if (hasUnheardMembers(status)) {
    const problem = "Redis has only just been reached, and not every process has reported since.";
    return [warning("settling", problem, "Look again in a few seconds.")];
  }
  const causes = CAUSES.flatMap((check) => [...check(status)]);
  const findings = [
    ...causes,
    ...(causes.length === 0 ? unexplainedLateness(status) : overdueWork(status)),
    ...lossFindings(status),
    ...fullActors(status),
    ...atGateways(status),
    ...otherFindings(status),
    ...durabilityFindings(status.durability),
  ];
  return status.redis ? findings : findings.map(forInMemory);
}

/** Just after an outage, a process that is missing or silent is most likely still reconnecting. */
function hasUnheardMembers(status: Status): boolean {
  if (!status.isSettling) return false;
  return status.members.some(isSilent) || [...missingGateway(status), ...missingWorkers(status)].length > 0;
}

const isStuck = (member: Member) => isBlocked(member) || isSilent(member);

/** A busy group is often between leaders, so that alone is no fault. A group that is stuck gets one finding, with the cause. */
function* stuckMembers({ members, queues, leader }: Status): Iterable<Finding> {
  const group = members.filter(({ role }) => role === "lf");
  const others = members.filter(({ role }) => role !== "lf");
  const hasNoLeader = group.length > 0 && leader.holder === null;
  const problem = "No leader: no lf member is free to take the next job.";
  if (hasNoLeader && group.every(isStuck)) {
    const causes = [...unresponsive(group)];
    const join = (part: "problem" | "advice") => causes.map((cause) => cause[part]).join(" ");
    yield critical("no-leader", `${problem} ${join("problem")}`, join("advice"));
    return yield* unresponsive(others);
  }
  if (hasNoLeader && queues.some((queue) => !queue.isPaused && queue.oldestWaitingMs >= BEHIND_MS)) {
    yield critical("no-leader", problem, "Add members, or find the callback that keeps them busy.");
  }
  yield* unresponsive(members);
}

/** Older workers go on serving until they are stopped. An older gateway keeps the new ones waiting even then. */
function* oldReleases({ members }: Status): Iterable<Finding> {
  const old = tooOld(members);
  if (old.length === 0 || !members.some(({ role, level }) => role !== "gateway" && level === LEVEL)) return;
  const problem = `Too old to run beside this release: ${namesOf(old)}. Workers that start meanwhile take no job.`;
  const advice = "Stop what is too old. The changelog has the steps of each upgrade.";
  yield old.some(({ role }) => role === "gateway")
    ? critical("old-release", problem, advice)
    : warning("old-release", problem, advice);
}

function* nearlyFull({ redis }: Status): Iterable<Finding> {
  if (!redis?.maxBytes || redis.usedBytes < redis.maxBytes * NEARLY_FULL_PART) return;
  yield critical(
    "redis-full",
    `Redis is nearly full: ${memoryUse(redis)}. At 60%, backlogs wait and large state cannot grow.`,
    "Add workers if the queues are deep, clear parked frames, or raise maxmemory.",
  );
}

function* fullShares({ shares, redis }: Status): Iterable<Finding> {
  for (const { share, protocol, bytes, roomBytes } of shares) {
    if (roomBytes >= bytes * LEAST_ROOM || bytes < (redis?.maxBytes ?? 0) * LEAST_HELD) continue;
    const { holds, effect, remedy } = SHARE_WORDING[share];
    const owner = protocol === "" ? "The" : `Protocol ${protocol}'s`;
    const problem = `${owner} share for ${holds} is ${roomBytes === 0 ? "full" : "nearly full"}, at ${mebibytes(bytes)}. ${effect}`;
    // Queues drain by themselves. State and parked frames stay until somebody acts.
    yield share === "state" || share === "parked"
      ? critical("share-full", problem, remedy)
      : warning("share-full", problem, remedy);
  }
}

function* unresponsive(members: Member[]): Iterable<Finding> {
  const silent = members.filter(isSilent);
  const blocked = members.filter(isBlocked);
  if (silent.length > 0) {
    yield warning(
      "silent",
      `Gone silent: ${namesOf(silent)}.`,
      "It was killed, is frozen, or cannot reach Redis. Check that something restarts it.",
    );
  }
  if (blocked.length > 0) {
    const longest = duration(Math.max(...blocked.map(({ blockedMs }) => blockedMs)));
    yield warning(
      "blocked",
      `A callback has blocked its thread for ${longest}: ${namesOf(blocked)}.`,
      "The thread is replaced at timeoutMs, and the log then names the frame. Look for a loop or a synchronous call.",
    );
  }
}

function* atGateways(status: Status): Iterable<Finding> {
  for (const member of status.members) {
    for (const { protocol, server, why } of member.dialsDown ?? []) {
      yield warning(
        "dial-down",
        `No connection to ${server}, which protocol ${protocol} dials: ${why}.`,
        `Check that server, and the way to it from ${nameOf(member)}, which keeps trying.`,
      );
    }
  }
  for (const { protocol, parts, gateways, workers } of mismatchesOf(status)) {
    yield warning(
      "app-mismatch",
      `Protocol ${protocol} differs in ${parts.join(", ")} between ${namesOf(gateways)} and ${namesOf(workers)}.`,
      "A gateway keeps the listeners, framing and limits that it started with. Replace it, or roll the workers back.",
    );
  }
}

function* otherFindings({ members, parked }: Status): Iterable<Finding> {
  if (parked > 0) {
    yield warning(
      "parked",
      `${counted(parked, "frame is", "frames are")} parked.`,
      'See why with "halfsync parked list". Once that is fixed: halfsync parked replay --all',
    );
  }
  const roles = new Set(members.map(({ role }) => role));
  if (roles.has("lf") && (roles.has("completer") || roles.has("start"))) {
    yield warning(
      "mixed-modes",
      "An lf group runs beside a completer, so completions are not handled one at a time.",
      "Stop one or the other.",
    );
  }
}
