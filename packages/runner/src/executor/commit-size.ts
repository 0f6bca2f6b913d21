import { LARGE_ENTRY_BYTES } from "@halfsync/wire/limits";
import type { Ledger } from "../shares/ledger.ts";

/** Quiet connections' commit is large only if its runs bring this much on average. */
const LARGE_BYTES_PER_RUN = 2 ** 12;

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
