import {
  type ActorStatus,
  conditionOf,
  counted,
  diagnose,
  duration,
  type Finding,
  framesIn,
  isSilent,
  isUnserved,
  jobsIn,
  type Member,
  memoryUse,
  oldestJobMs,
  type QueueStatus,
  queueLabel,
  retryingIn,
  type Status,
  takersOf,
} from "@halfsync/status";
import { isTaskQueue, protocolOfQueue } from "@halfsync/wire";
import { ANNOUNCE_MS } from "@halfsync/wire/limits";
import type { RecentEvent } from "./recent-events.ts";

/** The part of the picture that each finding points at. */
const STAGES: Record<string, string> = {
  "no-gateway": "gateways",
  "dial-down": "gateways",
  "app-mismatch": "gateways",
  "logins-failing": "clients",
  "bad-worker": "workers",
  "no-worker": "workers",
  "no-actor-worker": "workers",
  "actors-retrying": "workers",
  "no-leader": "workers",
  blocked: "workers",
  retrying: "workers",
  "no-completer": "completer",
  "redis-full": "redis",
  "redis-refuses-writes": "redis",
  "share-full": "redis",
  parked: "parked",
};

const figure = (value: number) => value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 1 : 0 });
/** Six characters fit into a stage of the picture. */
const short = (value: number) => value.toLocaleString("en", { notation: value < 100_000 ? "standard" : "compact" });
const age = (ms: number) => (ms === 0 ? "–" : duration(ms));
const sum = <T>(items: T[], read: (item: T) => number) => items.reduce((total, item) => total + read(item), 0);
const most = <T>(items: T[], read: (item: T) => number) => Math.max(0, ...items.map(read));

/** A dead process's work moves to others at once. So its rate stops counting when its next report is late, long before it is called silent. */
const hasLiveRate = ({ silentMs }: Member) => silentMs <= 1.25 * ANNOUNCE_MS;

/** All that the page shows, already in words, so that its script only has to put text in place. */
export function viewOf(status: Status, isLf: boolean, events: RecentEvent[]) {
  const live = { ...status, members: status.members.filter((member) => !isSilent(member)) };
  const { members, queues } = live;
  const findings = diagnose(status);
  const rate = (what: keyof Member["perSecond"]) =>
    sum(members.filter(hasLiveRate), ({ perSecond }) => perSecond[what]);
  const flows = { received: rate("received"), handled: rate("handled"), completions: rate("completions") };
  const oldestFrameMs = most(members, (member) => member.oldestFrameMs);
  const isInMemory = status.redis === null;
  return {
    isInMemory,
    findings: findings.map((finding) => findingLine(finding, isInMemory)),
    flows,
    trends: { handled: flows.handled, oldestFrameMs },
    memoryShare: status.redis?.maxBytes ? status.redis.usedBytes / status.redis.maxBytes : 0,
    texts: {
      received: `${figure(flows.received)}/s`,
      handled: `${figure(flows.handled)}/s`,
      completions: `${figure(flows.completions)}/s`,
      oldestFrame: duration(oldestFrameMs),
      parked: short(status.parked),
      parkedNote: isInMemory ? "until this process ends" : "for you to replay or drop",
      store: isInMemory ? "Queues" : "Redis",
      memory: status.redis ? memoryUse(status.redis) : "in this process",
      ...gatewayTexts(members),
      ...queueTexts(live),
      ...workerTexts(live, isLf),
    },
    members: status.members.map((member) => memberRow(member, status)),
    queues: queues.map((queue) => queueRow(queue, live)),
    actors: status.actors.map((actors) => actorsRow(actors, live)),
    events: events.map(eventRow),
  };
}

/** The page asks for no login, so it names no actor. */
function findingLine({ code, severity, problem, advice, actors }: Finding, isInMemory: boolean) {
  const hint = actors && !isInMemory ? 'Get the name from "halfsync status". ' : "";
  return { code, severity, problem, advice: hint + advice, stage: STAGES[code] };
}

export function eventRow({ at, text, isTrouble }: RecentEvent) {
  return { cells: [`${duration(Math.max(1000, performance.now() - at))} ago`, text], tone: isTrouble ? "trouble" : "" };
}

function queueRow(queue: QueueStatus, status: Status) {
  const takers = takersOf(status, queue.name).length;
  const [frames, jobs] = [framesIn(status, [queue]), jobsIn(queue)];
  // Only a live gateway knows how many frames are in a job.
  const counts = [
    queue.isPaused ? "paused" : figure(takers),
    frames === 0 && jobs > 0 ? "–" : figure(frames),
    figure(jobs),
  ];
  return {
    cells: [queueLabel(queue.name), ...counts, age(oldestJobMs(queue))],
    tone: queue.isPaused || (takers === 0 && jobs > 0) ? "trouble" : "",
  };
}

function actorsRow(actors: ActorStatus, status: Status) {
  const { protocol, stored, scheduled, overdueMs, deliveries, retrying, handingOver, full } = actors;
  const counts = [deliveries, retrying.count, handingOver.count, full.length].map(figure);
  return {
    cells: [protocol, figure(stored), figure(scheduled), age(overdueMs), ...counts],
    tone: isUnserved(actors, status) ? "trouble" : "",
  };
}

function gatewayTexts(members: Member[]) {
  return {
    connections: short(sum(members, ({ connections }) => connections)),
    gateways: figure(members.filter(({ fills }) => fills.length > 0).length),
    paused: `${counted(
      sum(members, ({ paused }) => paused),
      "socket",
    )} paused`,
  };
}

/** Posts, tasks and what an ended gateway left are known only as jobs, or as actors that wait to retry them. */
function unfinishedInput(status: Status, queues: QueueStatus[]) {
  const oldestMs = Math.max(
    most(status.members, (member) => member.oldestFrameMs),
    most(queues, oldestJobMs),
  );
  const frames = framesIn(status, queues);
  const jobs = sum(queues, (queue) => jobsIn(queue) - (isTaskQueue(queue.name) ? queue.active : 0));
  const actors = sum(status.actors, ({ retrying }) => retrying.count);
  if (frames > 0 || jobs + actors === 0) return { count: frames, unit: "frame", oldestMs };
  if (jobs > 0) return { count: jobs, unit: "job", oldestMs };
  return { count: actors, unit: "actor", oldestMs: most(status.actors, ({ retrying }) => retrying.oldestMs) };
}

function queueTexts(status: Status) {
  const { input = [], output = [] } = Object.groupBy(status.queues, ({ name }) =>
    protocolOfQueue(name) ? "input" : "output",
  );
  const wait = (count: number, oldestMs: number) =>
    count === 0 ? "nothing is queued" : oldestMs === 0 ? "in progress" : `oldest waited ${duration(oldestMs)}`;
  const { count, unit, oldestMs } = unfinishedInput(status, input);
  const outputJobs = sum(output, jobsIn);
  return {
    inputCount: short(count),
    inputUnit: count === 1 ? unit : `${unit}s`,
    inputAge: wait(count, oldestMs),
    outputJobs: short(outputJobs),
    outputAge: wait(outputJobs, most(output, oldestJobMs)),
  };
}

function workerTexts(status: Status, isLf: boolean) {
  const workers = status.members.filter(({ role }) => role !== "gateway" && role !== "completer");
  const holder = status.members.find(({ id }) => id === status[isLf ? "leader" : "completer"].holder);
  const runs = counted(
    sum(workers, (worker) => worker.runs),
    "run",
  );
  // An actor's retry waits in the broker, and counts toward no worker.
  const retrying = sum(workers, ({ backingOff }) => backingOff) + sum(status.actors, (actors) => actors.retrying.count);
  return {
    mode: isLf ? "Leader/Follower" : "Half-Sync/Half-Async",
    workersTitle: isLf ? "LF group" : "Workers",
    workers: figure(workers.length),
    runs: `${runs}, ${figure(retrying)} retrying`,
    holderTitle: isLf ? "Leader" : "Completer",
    // Only twelve characters fit, and the names of replicas differ at their ends.
    holder: holder?.host.replace(/^.{2,}(.{11})$/, "…$1") ?? "none",
    holderNote: holder ? `pid ${holder.pid}` : isLf && workers.length > 0 ? "every member is busy" : "",
  };
}

function memberRow(member: Member, status: Status) {
  const { role, host, pid, version, appVersion = "–", uptimeMs, perSecond } = member;
  const { text, isTrouble } = conditionOf(member, status);
  const holds = member.fills.length > 0 ? [counted(member.connections, "connection")] : [];
  if (member.takes.length > 0) holds.push(counted(member.runs, "run"));
  if (retryingIn(member) > 0) holds.push(`${figure(retryingIn(member))} retrying`);
  const rate = role === "gateway" ? perSecond.received : perSecond.handled + perSecond.completions;
  const isHolder = [status.leader.holder, status.completer.holder].includes(member.id);
  const figures = [isSilent(member) ? "–" : holds.join(", "), hasLiveRate(member) ? figure(rate) : "–"];
  return {
    cells: [role, text, `${host}, pid ${pid}`, version, appVersion, duration(uptimeMs), ...figures],
    tone: isTrouble ? "trouble" : isHolder ? "holder" : "",
  };
}
