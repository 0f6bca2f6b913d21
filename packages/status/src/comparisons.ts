// What shows only when members are compared with each other.
import { ADDRESSES, differingParts } from "@halfsync/app";
import { inputQueue, LEVEL, PREVIOUS_LEVEL } from "@halfsync/wire";
import { type Counts, type Member, retryingIn, type Status, takersOf } from "./status.ts";

/** A worker that has never handled a frame is suspected only after this many failures. */
const FEWEST_FAILURES = 3;

/** A protocol that some gateways and some workers define differently. */
export interface Mismatch {
  protocol: string;
  parts: string[];
  gateways: Member[];
  workers: Member[];
}

/**
 * Gateways that are draining or stopping are on their way out, and are not compared. Nor are addresses, since a worker
 * uses none, and need not have the variables that set them.
 */
export function mismatchesOf(status: Status): Mismatch[] {
  const gateways = status.members.filter(({ state, fills }) => state === "ready" && fills.length > 0);
  const protocols = new Set(gateways.flatMap(({ fingerprints = {} }) => Object.keys(fingerprints)));
  return [...protocols].flatMap((protocol) => {
    const workers = takersOf(status, inputQueue(protocol));
    const pairs = gateways.flatMap((gateway) =>
      workers.flatMap((worker) => {
        const [a, b] = [gateway.fingerprints?.[protocol], worker.fingerprints?.[protocol]];
        const parts = a && b ? differingParts(a, b).filter((part) => part !== ADDRESSES) : [];
        return parts.map((part) => ({ part, gateway, worker }));
      }),
    );
    if (pairs.length === 0) return [];
    return {
      protocol,
      parts: [...new Set(pairs.map(({ part }) => part))],
      gateways: [...new Set(pairs.map(({ gateway }) => gateway))],
      workers: [...new Set(pairs.map(({ worker }) => worker))],
    };
  });
}

/**
 * The members that a worker of this release cannot work beside: whatever runs callbacks at a lower level, since it could
 * meet a form that it cannot read, and gateways from before the previous release.
 */
export function tooOld(members: Member[]): Member[] {
  return members.filter(({ role, level }) => level < (role === "gateway" ? PREVIOUS_LEVEL : LEVEL));
}

const successes = ({ handled, completions }: Counts) => handled + completions;

/** It fails more often than it succeeds, or has never succeeded. The second still shows once the traffic has ended. */
function isFailing(member: Member): boolean {
  const { perSecond, totals } = member;
  if (perSecond.retries > successes(perSecond) || (retryingIn(member) > 0 && successes(perSecond) === 0)) return true;
  return totals.retries >= FEWEST_FAILURES && successes(totals) === 0;
}

/** Whether `peer` shows that the jobs of `failing` can be handled: it has handled such jobs, over the same time. */
function doesBetter(peer: Member, failing: Member): boolean {
  if (!peer.takes.some((queue) => failing.takes.includes(queue))) return false;
  if (peer.perSecond.retries > 0 || retryingIn(peer) > 0) return false;
  return (
    successes(peer.perSecond) > 0 || (successes(failing.totals) === 0 && peer.totals.retries < successes(peer.totals))
  );
}

/** The members whose callbacks fail where another's succeed. A bad frame, or a database that is away, fails on all. */
export function badWorkersOf({ members }: Status): Member[] {
  return members.filter(
    (member) => isFailing(member) && members.some((peer) => peer !== member && doesBetter(peer, member)),
  );
}
