import type { Growth } from "@halfsync/broker";
import { LARGE_ENTRY_BYTES } from "@halfsync/wire/limits";
import type { CommitDraft } from "../attempts/event-handler.ts";
import type { Ledger } from "../shares/ledger.ts";
import { emptyCounts } from "../thread-messages.ts";

/** Quiet connections' commit is large only if its runs bring this much on average. */
const LARGE_BYTES_PER_RUN = 2 ** 12;

/** The thread's time that a commit accounts for. The gateway sizes batches by it. */
export interface Work {
  busyMs: number;
  units: number;
}

export function newDraft(): CommitDraft {
  return {
    counts: emptyCounts(),
    records: [],
    receipts: [],
    answers: [],
    parked: [],
    actorOps: [],
    tasks: [],
    stateBytes: 0,
    parkedBytes: 0,
    mayOverdraw: false,
  };
}

/**
 * Divides what has changed into what the next commit takes, and the rest. A large commit may have to wait for its
 * gateway, and must not keep the job's small replies waiting with it, unless they `keepOrder`.
 */
export function choose<T extends { readonly unreportedBytes: number }>(
  changed: T[],
  ledger: Ledger,
  keepOrder = false,
): [T[], T[]] {
  const isSmall = (each: T) => keepOrder || each.unreportedBytes < LARGE_ENTRY_BYTES;
  const hasSmall = changed.some(isSmall);
  const [chosen, later]: [T[], T[]] = [[], []];
  const { commitBytes } = ledger;
  let bytes = 0;
  for (const each of changed) {
    const isChosen = bytes < commitBytes && isSmall(each) === hasSmall;
    if (isChosen) bytes += each.unreportedBytes;
    (isChosen ? chosen : later).push(each);
  }
  return [chosen, later];
}

export function isLargeCommit(entryBytes: number, runs: number, isBacklog: boolean): boolean {
  return entryBytes >= LARGE_ENTRY_BYTES && (isBacklog || entryBytes >= runs * LARGE_BYTES_PER_RUN);
}

/** Actors count their own growth, through their ops. `actorBytes` only has Redis check the share for it too. */
export function growthOf(
  { stateBytes, parkedBytes, mayOverdraw }: CommitDraft,
  ledger: Ledger,
  protocol: string,
  actorBytes = 0,
): Growth[] {
  const growth: Growth[] = [];
  if (stateBytes !== 0 || actorBytes > 0) {
    growth.push({ ...ledger.growth("state", protocol, stateBytes + actorBytes, mayOverdraw), bytes: stateBytes });
  }
  if (parkedBytes !== 0) growth.push(ledger.growth("parked", protocol, parkedBytes, mayOverdraw));
  return growth;
}
