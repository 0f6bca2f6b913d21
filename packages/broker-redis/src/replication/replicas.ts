// Which replicas output waits for. These are the rules alone: `gate.ts` reads and stores what they work on.
import { infoField } from "../connection/info.ts";

/**
 * How long output waits for a replica that is missing or silent. Sentinel takes a second or two to tell its clients of a
 * planned failover, and until then the old primary looks like one whose replica has died.
 */
export const REPLICA_WAIT_MS = 5000;
/** A replica that has been away for this long is taken to have been removed on purpose. */
export const ROSTER_LIFE_MS = 24 * 3_600_000;
/** A replica is listed as online while it still loads its first copy. Behind a primary that is this far on, its offset of 0 shows that. */
const UNLOADED_BYTES = 2 ** 20;

/** What `INFO replication` says. */
export interface Replication {
  isPrimary: boolean;
  /** Names the history of writes. It changes with a promotion or a restart. */
  history: string;
  /** How far that history has come, in bytes. */
  offset: number;
  /** False if the server has had no replica lately, and has not been one. */
  hasBacklog: boolean;
  /** Includes those that are still being sent their first copy. */
  connected: number;
  /** The replicas that follow the writes, each with the offset that it has acknowledged. */
  following: { address: string; offset: number }[];
}

/**
 * What a deployment knows of its replicas. It is kept in Redis, since a process that has just connected could not
 * otherwise tell a primary that has been replaced from one that never had a replica.
 */
export interface Roster {
  history: string;
  /** How many replicas output waits for. */
  inStep: number;
  /** The addresses of those that are connected, and that output has stopped waiting for. */
  behind: string[];
  /** How many there should be, and since when there have been fewer. */
  expected: number;
  shortSince?: number | undefined;
}

export function parseReplication(info: string): Replication {
  const offset = Number(infoField(info, "master_repl_offset") ?? 0);
  const listed = [...info.matchAll(/^slave\d+:(\S+)/gm)].map(([, fields = ""]) => {
    return new URLSearchParams(fields.replaceAll(",", "&"));
  });
  const following = listed
    .filter((each) => each.get("state") === "online" && 1000 * Number(each.get("lag")) <= REPLICA_WAIT_MS)
    .map((each) => ({ address: `${each.get("ip")}:${each.get("port")}`, offset: Number(each.get("offset")) }))
    .filter((each) => each.offset > 0 || offset < UNLOADED_BYTES);
  return {
    isPrimary: infoField(info, "role") === "master",
    history: infoField(info, "master_replid") ?? "",
    offset,
    hasBacklog: infoField(info, "repl_backlog_active") === "1",
    connected: listed.length,
    following,
  };
}

/** The replicas that follow, less those that are behind. One of those is in step again once it has reached `recentOffset`. */
export function replicasInStep(now: Replication, roster: Roster | undefined, recentOffset = Infinity) {
  const behind = roster?.history === now.history ? roster.behind : [];
  return now.following.filter(({ address, offset }) => !behind.includes(address) || offset >= recentOffset);
}

/** A replica is waited for as soon as it is seen, and one that has gone is still waited for. */
export function updated(roster: Roster | undefined, now: Replication, recentOffset: number, time: number): Roster {
  const inStep = replicasInStep(now, roster, recentOffset);
  const awaited = roster?.history === now.history ? roster.inStep : 0;
  return rosterOf(roster, now, inStep, Math.max(awaited, inStep.length), time);
}

/** Output has waited long enough, and from now on waits only for the replicas that have reached this offset. */
export function withoutLaggards(roster: Roster | undefined, now: Replication, offset: number, time: number): Roster {
  const inStep = now.following.filter((each) => each.offset >= offset);
  return rosterOf(roster, now, inStep, inStep.length, time);
}

function rosterOf(
  last: Roster | undefined,
  { history, following }: Replication,
  present: Replication["following"],
  inStep: number,
  time: number,
): Roster {
  const shortSince = last?.shortSince ?? time;
  const expected = Math.max(inStep, time - shortSince < ROSTER_LIFE_MS ? (last?.expected ?? 0) : 0);
  const behind = following.filter((each) => !present.includes(each)).map(({ address }) => address);
  return { history, inStep, behind, expected, shortSince: inStep < expected ? shortSince : undefined };
}
