import { MOST_HOPS, type Retry, type RoomWait } from "@halfsync/wire";
import { nextLookMs } from "../recovery/retries.ts";
import type { OpenActor } from "./open-actor.ts";

/** Every stalled actor looks several times within this, so one that could go on has done so. */
const DEADLOCK_MS = 5000;

/**
 * Looks whether a post that waits for room can be handled now, without running its callback. If not, it sets the next look.
 * In a deadlock, the actor that holds most gives way, and so does any whose posts have multiplied beyond their reserves.
 */
export function lookForRoom(actor: OpenActor, retry: Retry, room: RoomWait): "fits" | "waits" | "gives way" {
  const { ledger, now } = actor.tools;
  if (ledger.meets(room, room.hops)) return "fits";
  const stalled = ledger.allStalled;
  // Pauses are added up, and no clock is read, so a time with no worker does not count.
  room.deadlockMs = stalled?.moves === room.moves ? room.deadlockMs + retry.waitMs : 0;
  room.moves = stalled?.moves ?? -1;
  if (room.deadlockMs >= DEADLOCK_MS && (stalled?.heaviest === actor.id || room.hops > MOST_HOPS)) return "gives way";
  Object.assign(retry, { at: now(), waitMs: nextLookMs(retry.waitMs), isResumed: undefined });
  return "waits";
}
