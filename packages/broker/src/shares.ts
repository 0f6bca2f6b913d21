import { HalfsyncError } from "@halfsync/errors";
import type { ActorStatus, ShareStatus } from "@halfsync/status";
import { actorId, MOST_HOPS, type Post } from "@halfsync/wire";
import { CEILINGS, PASSING_PART } from "@halfsync/wire/limits";

/** The part of the broker's memory that each kind of data may take. They are never all full, since the ceilings come first. */
export const SHARES = {
  state: 0.4,
  queued: 0.2,
  posts: 0.1,
  parked: 0.1,
  effects: 0.08,
  completions: 0.04,
  history: 0.08,
};

/** The capacity of a Redis that has no `maxmemory`, and of the in-memory broker. */
export const DEFAULT_CAPACITY = 2 ** 31;

/** The part of the capacity that one actor's inbox may take, and as much again its mailbox. */
export const ACTOR_PART = 1 / 64;

/** The shares that protocols compete for. Unread effects are divided among gateways instead, and history makes its own room. */
export type Share = Exclude<keyof typeof SHARES, "effects" | "history">;

/** What the broker holds. */
export interface Usage {
  capacity: number;
  /** All that counts toward the capacity, whoever put it there. */
  used: number;
  gateways: number;
  /** The gateways that have ended and whose connections are still owed their closes, and whether each has left events behind. */
  endedGateways: Map<string, { hasLeftovers: boolean }>;
  /** The bytes in each share, by protocol. Completions are under the empty name. */
  held: Record<Share, Record<string, number>>;
  /** The posts by how far they are from their origin, as `PROTOCOL:HOPS`. Tasks count as posts of no hops. */
  postsByHops: Record<string, number>;
  /** `inbox:PROTOCOL@NAME` and `mailbox:PROTOCOL@NAME` for those that are full, and `overdraft:PROTOCOL@NAME` for a mailbox that is twice that. */
  fullActors: string[];
  /** The protocols whose actors hold anything. */
  actorProtocols: string[];
  stalled: Stalled;
  /** When ended connections have filled the broker and each waits for another's close, the id of the one that may go on. */
  lastResort: string;
}

/** The actors whose posts wait for room. */
export interface Stalled {
  /** The weight of their inboxes, and the id of the one that weighs most. */
  bytes: number;
  heaviest: string;
  /** It rises whenever a post that has waited is handled. */
  moves: number;
}

/**
 * A protocol may hold this many times what is still free in a share, so it never takes all, and protocols that compete
 * converge on equal parts (Choudhury and Hahne's dynamic thresholds). Small additions go on after large
 * ones have stopped.
 */
const TIMES_FREE = { large: 3, closing: 3, small: 15 };

/** What is on its way through Redis takes about this much, however small Redis is. The ceilings apply to the rest. */
const TRANSIT_BYTES = 12 * 2 ** 20;
/**
 * A protocol that holds less than this part of a share may add to it, however far others have overshot. Its posts have
 * that reserve for each count of hops, as buffer classes do in deadlock-free routing: the furthest can always be handled.
 */
const LEAST_PART = 1 / 32;
/** Closes free memory, and must not wait behind retries that wait for it. They may overdraw a share by this part of it. */
const CLOSING_PART = 1 / 2;
/** One gateway's closes may do so only while they hold less than this many calls. More would shut quiet connections out. */
const CLOSING_CALLS = 4;

export type Size = keyof typeof TIMES_FREE;
/** The runs of the last resort are held to no share, since those that fill it wait for its close. */
export type RunSize = Size | "lastResort";

export function emptyUsage(capacity = DEFAULT_CAPACITY): Usage {
  return {
    capacity,
    used: 0,
    gateways: 1,
    endedGateways: new Map(),
    held: { state: {}, queued: {}, posts: {}, parked: {}, completions: {} },
    postsByHops: {},
    fullActors: [],
    actorProtocols: [],
    stalled: { bytes: 0, heaviest: "", moves: 0 },
    lastResort: "",
  };
}

/** What a protocol holds. Its name is the user's, and may be that of a property of every object. */
export function heldBy({ held }: Usage, share: Share, protocol: string): number {
  return Object.hasOwn(held[share], protocol) ? (held[share][protocol] as number) : 0;
}

/** How many more bytes a protocol may add to a share. It is negative once the protocol holds too much. */
export function roomIn(usage: Usage, share: Share, protocol: string, size: RunSize, hops = 0): number {
  const { capacity, held } = usage;
  const toPass = capacity * PASSING_PART - usage.used;
  if (size === "lastResort") return toPass;
  let free = capacity * SHARES[share];
  for (const name in held[share]) free -= held[share][name] as number;
  const own = heldBy(usage, share, protocol);
  const fair = (TIMES_FREE[size] * free - own) / (TIMES_FREE[size] + 1);
  const reserved = share === "posts" ? Math.min(own, usage.postsByHops[`${protocol}:${hops}`] ?? 0) : own;
  const least = hops > MOST_HOPS ? -Infinity : capacity * SHARES[share] * LEAST_PART - reserved;
  const inShare = Math.max(fair, least);
  // Few closes are on their way at once, and each frees twice what it adds.
  if (size === "closing") return Math.min(inShare + capacity * SHARES[share] * CLOSING_PART, toPass);
  // Working off a queue is what frees memory, so an empty queue takes a batch of any kind. The same goes for posts.
  const leadsToRoom = hops > 0 || (share === "queued" && own === 0);
  return Math.min(inShare, headroom(usage, leadsToRoom ? "small" : size));
}

/** How many more bytes the broker takes, whatever their share. */
export function headroom({ capacity, used }: Usage, size: keyof typeof CEILINGS): number {
  return capacity * ceilingOf(capacity, size) - used;
}

/** The part of the capacity at which additions of this kind stop. */
export function ceilingOf(capacity: number, size: keyof typeof CEILINGS): number {
  return CEILINGS[size] * (1 - Math.min(TRANSIT_BYTES / capacity, 1 / 4));
}

/** Counts bytes that were added, or with a negative number removed, since the usage was read. */
export function addUsage(usage: Usage, share: Share, protocol: string, bytes: number): void {
  usage.held[share][protocol] = Math.max(0, heldBy(usage, share, protocol) + bytes);
  usage.used += bytes;
}

/** Counts posts or tasks under their hops. The share's total is counted apart. */
export function addHops({ postsByHops }: Usage, protocol: string, hops: number, bytes: number): void {
  postsByHops[`${protocol}:${hops}`] = Math.max(0, (postsByHops[`${protocol}:${hops}`] ?? 0) + bytes);
}

/** Whether all that the share for posts holds, but for less than half a reserve, waits for room in it. */
export function isAllStalled({ capacity, postsByHops, stalled }: Usage): boolean {
  const bytes = Object.values(postsByHops).reduce((sum, each) => sum + each, 0);
  return bytes - stalled.bytes < (capacity * SHARES.posts * LEAST_PART) / 2;
}

/** The entries of `fullActors` for an inbox or a mailbox of this weight. */
export function fullPartsOf(part: string, bytes: number, capacity: number): string[] {
  const times = bytes / (capacity * ACTOR_PART);
  if (times >= 2 && part.startsWith("mailbox:")) return [part, part.replace("mailbox:", "overdraft:")];
  return times >= 1 ? [part] : [];
}

/** While Redis passes an item on, it holds it as a command, in Lua, and for each gateway as an entry and as a reply. */
const copiesFor = (gateways: number) => 2 + 2 * Math.max(1, gateways);

/** The most that one frame, or one attempt's output, may ever take: a fifth of the capacity, or less if it goes to several gateways. */
export function largestItem({ capacity }: Usage, gateways = 1): number {
  return Math.floor((0.8 * capacity) / copiesFor(gateways));
}

/** Whether an item of this size can pass through the broker now. */
export function canPass({ capacity, used }: Usage, bytes: number, gateways = 1): boolean {
  return used + copiesFor(gateways) * bytes < capacity * PASSING_PART;
}

/** How much to send in one call. Several are on their way at once, each with its copies, and no share counts those. */
export function callBytes({ capacity }: Usage): number {
  return Math.min(2 ** 20, capacity / 256);
}

/** How a gateway's next closes count, when this much of its closes is queued already. */
export function closingSize(queuedBytes: number, bytesPerCall: number): Size {
  return queuedBytes < CLOSING_CALLS * bytesPerCall ? "closing" : "large";
}

/** What each protocol holds of each share, for the status. */
export function sharesOf(usage: Usage): ShareStatus[] {
  return (Object.keys(usage.held) as Share[]).flatMap((share) =>
    Object.entries(usage.held[share]).map(([protocol, bytes]) => {
      const roomBytes = Math.max(0, Math.floor(roomIn(usage, share, protocol, "large")));
      return { share, protocol, bytes, roomBytes };
    }),
  );
}

/** The entry of `fullActors` that a post would add to, if any. Cancelling and deleting free memory, and always pass. */
export function fullPartFor({ fullActors }: Usage, { protocol, actor, kind }: Post): string | undefined {
  if (fullActors.length === 0 || (kind !== "post" && kind !== "deliver")) return undefined;
  const parts = kind === "deliver" ? ["mailbox", "inbox"] : ["inbox"];
  return parts.map((part) => `${part}:${actorId(protocol, actor)}`).find((entry) => fullActors.includes(entry));
}

export function fullActorsOf({ fullActors }: Usage, protocol: string): ActorStatus["full"] {
  return (["inbox", "mailbox"] as const).flatMap((part) => {
    const start = `${part}:${actorId(protocol, "")}`;
    return fullActors.flatMap((entry) => (entry.startsWith(start) ? { name: entry.slice(start.length), part } : []));
  });
}

export function actorFullError(entry: string): HalfsyncError {
  const [part, id] = [entry.slice(0, entry.indexOf(":")), entry.slice(entry.indexOf(":") + 1)];
  const advice =
    part === "inbox"
      ? "Check that its onMessage succeeds and keeps up"
      : "Cancel deliveries, or give them a shorter ttlMs";
  return new HalfsyncError("HS_FULL", `The ${part} of the actor ${id} is full. ${advice}, or raise maxmemory.`);
}
