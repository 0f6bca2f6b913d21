import { isActorQueue, isTaskQueue, protocolOfQueue } from "@halfsync/wire";
import { BLOCKED_MS } from "@halfsync/wire/limits";
import { badWorkersOf } from "./comparisons.ts";
import { framesIn, isSilent, jobsIn, type Member, type QueueStatus, type Status } from "./status.ts";

/** A number and its noun, as in "1 frame" or "1,200 frames". */
export function counted(count: number, one: string, many = `${one}s`): string {
  return `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
}

/** A time in the one unit that suits it. */
export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 120_000) return `${Math.floor(ms / 1000)} s`;
  if (ms < 7_200_000) return `${Math.floor(ms / 60_000)} min`;
  return ms < 172_800_000 ? `${Math.floor(ms / 3_600_000)} h` : `${Math.floor(ms / 86_400_000)} days`;
}

/** A size, to the nearest MiB. */
export function mebibytes(bytes: number): string {
  return `${Math.round(bytes / 2 ** 20).toLocaleString("en")} MiB`;
}

/** Redis's memory, and its limit. */
export function memoryUse({ usedBytes, maxBytes }: NonNullable<Status["redis"]>): string {
  if (maxBytes === 0) return `${mebibytes(usedBytes)}, no limit`;
  return `${mebibytes(usedBytes)} of ${mebibytes(maxBytes)} (${Math.floor((100 * usedBytes) / maxBytes)}%)`;
}

/** What an operator needs to find the process. */
export function nameOf({ role, host, pid, appVersion }: Member): string {
  return `${role} ${host} (pid ${pid}${appVersion ? `, app ${appVersion}` : ""})`;
}

export const namesOf = (members: Member[]) => members.map(nameOf).join(", ");

/** Words in a sentence, as in "a, b and c". */
export const listed = (words: string[]) => new Intl.ListFormat("en-GB").format(words);

/** What a queue holds, as in "echo", "actors of truck" or "completions". */
export function queueLabel(queue: string): string {
  const kind = isActorQueue(queue) ? "actors of " : isTaskQueue(queue) ? "tasks of " : "";
  return kind + (protocolOfQueue(queue) ?? "completions");
}

export const labelsOf = (queues: QueueStatus[]) => listed(queues.map(({ name }) => queueLabel(name)));

/**
 * A sentence on what waits in some queues, or "" if nothing does. It counts jobs only where no gateway counts frames: for
 * completions, posts and tasks, and for the batches of a gateway that has ended.
 */
export function backlogOf(status: Status, queues: QueueStatus[]): string {
  const jobs = queues.reduce((sum, queue) => sum + jobsIn(queue), 0);
  if (jobs === 0) return "";
  const frames = framesIn(status, queues);
  const oldestMs = Math.max(...queues.flatMap((queue) => [queue.oldestWaitingMs, queue.oldestActiveMs]));
  const what = frames > 0 ? `${counted(frames, "frame")} waiting` : `${counted(jobs, "job")} queued`;
  return oldestMs === 0 ? `${what}.` : `${what}, the oldest for ${duration(oldestMs)}.`;
}

/** Whether a callback holds its thread. What a silent member last said of that may no longer be true. */
export function isBlocked(member: Member): boolean {
  return member.blockedMs >= BLOCKED_MS && !isSilent(member);
}

/** The one thing most worth knowing about a member, and whether that is trouble. */
export function conditionOf(member: Member, status: Status): { text: string; isTrouble: boolean } {
  const { leader, completer } = status;
  const trouble = (text: string) => ({ text, isTrouble: true });
  const fine = (text: string) => ({ text, isTrouble: false });
  if (isSilent(member)) return trouble(`silent ${duration(member.silentMs)}`);
  if (isBlocked(member)) return trouble(`blocked ${duration(member.blockedMs)}`);
  if (badWorkersOf(status).includes(member)) return trouble("failing");
  if (member.state === "draining") {
    if (member.drainLeftMs) return fine(`draining, ${duration(member.drainLeftMs)} left`);
    return fine(member.connections > 0 ? "draining" : "drained");
  }
  if (member.state !== "ready") return fine(member.state);
  if (member.role === "lf") return fine(leader.holder === member.id ? "leader" : "follower");
  if (member.role === "completer") return fine(completer.holder === member.id ? "active" : "standby");
  return fine("ready");
}
