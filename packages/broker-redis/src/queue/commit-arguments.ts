import { type Commit, sizeOfCommit } from "@halfsync/broker";
import { taskQueue } from "@halfsync/wire";
import type { ArgumentsOf } from "../connection/scripts.ts";
import type { Delivery } from "../delivery/commit-throttle.ts";
import { remoteArguments, spellConcerned } from "../delivery/remote-effects.ts";
import { CHECKED_BYTES } from "../usage/memory.ts";
import type { JobLease } from "./leased-jobs.ts";

export type CommitArguments = ArgumentsOf<"queue/commit">;

/** What a commit's arguments need to know of its job. */
interface Committer {
  lease: JobLease;
  number: number;
  payloadBytes: number;
  capacity: number;
}

/** The gateways that a commit adds to, and how much. */
export function deliveryOf(commit: Commit): Delivery {
  const { homes, remote, isLarge = false, growth } = commit;
  const gateways = homes.map(({ gateway }) => gateway);
  const bytes = sizeOfCommit(commit);
  const isChecked = bytes >= CHECKED_BYTES || growth?.some(({ limit }) => limit) === true;
  return { audience: spellConcerned(remote, gateways), isLarge, bytes, isChecked };
}

export function commitArguments(commit: Commit, { audience, isLarge }: Delivery, job: Committer): CommitArguments {
  const { isLast, batch, homes, growth, deferral, tasks, progress, actors, remote, answers, parked } = commit;
  const hasRemote = remote.entry.length + remote.receipts.length > 0 || remote.binds;
  return {
    lease: job.lease,
    number: job.number,
    isLast,
    batch,
    homes,
    audience,
    isLarge,
    limits: growth?.flatMap(({ share, limit }) => (limit ? { share, ...limit } : [])),
    jobBytes: jobBytesAfter(commit, job.payloadBytes),
    deferral: deferral && { delayMs: Math.ceil(deferral.delayMs), payload: deferral.payload ?? "" },
    tasks: tasks?.map(([protocol, id, payload = ""]) => ({ queue: taskQueue(protocol), id, payload })),
    progress,
    actors,
    remote: hasRemote ? remoteArguments(remote, job.capacity) : undefined,
    answers,
    parked,
  };
}

/** Only a deferral and a task change what their job counts for. */
function jobBytesAfter(
  { deferral, progress, progressBytes, isLast }: Commit,
  payloadBytes: number,
): number | undefined {
  if (deferral)
    return progress.reduce((sum, [, value]) => sum + value.length, deferral.payload?.length ?? payloadBytes);
  return progressBytes && !isLast ? payloadBytes + progressBytes : undefined;
}
