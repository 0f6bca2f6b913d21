import { HalfsyncError } from "@halfsync/errors";
import { sleep, within } from "@halfsync/host/clock";
import type { BrokerClient } from "./broker-client.ts";
import { inspectActor } from "./inspecting.ts";
import { type ActorAddress, type PostOptions, postEvent } from "./posting.ts";
import { checkTimeout } from "./sending.ts";
import type { ActorInfo } from "./types.ts";

const PAUSE_MS = { first: 20, longest: 1000 };
/** The actor's callbacks get this part of the time. */
const GRACE_PART = 1 / 2;
const CONTROL = { series: "control" } as const;

/**
 * Erases an actor, and returns how many parked events it dropped. It does this until nothing is kept:
 *
 * 1. It deletes the actor. Once is not enough, since `onClose`, `onSettled` and the posts that wait may store it again.
 * 2. It closes the actor's connections, and gives up whatever is failing.
 * 3. If the callbacks have had their time, it has the actor forgotten without them.
 *
 * All its waits are in real time, so that it also ends under the test kit, whose clock stands still.
 */
export async function eraseActor(
  brokerClient: BrokerClient,
  to: ActorAddress,
  options: Omit<PostOptions, "wait"> = {},
): Promise<number> {
  const timeoutMs = checkTimeout(options.timeoutMs);
  const startedAt = performance.now();
  const msUntil = (part: number) => Math.max(0, startedAt + part * timeoutMs - performance.now());
  const { actors, parked } = await brokerClient.stores;
  const before = await inspectActor(actors, to);
  let isForced = false;
  /** The request that the actor has yet to handle. */
  let pending: Promise<unknown> | undefined;

  for (let pauseMs = PAUSE_MS.first; ; pauseMs = Math.min(2 * pauseMs, PAUSE_MS.longest)) {
    if (!isForced && msUntil(GRACE_PART) === 0) [isForced, pending, pauseMs] = [true, undefined, PAUSE_MS.first];
    const upTo = (ms: number) => Math.min(ms, msUntil(isForced ? 1 : GRACE_PART));
    const asking = { ...options, ...(isForced && CONTROL), timeoutMs: Math.max(1, msUntil(1)) };
    pending ??= request(brokerClient, to, isForced ? "erase" : "delete", asking);
    if (await within(upTo(PAUSE_MS.longest), pending)) pending = undefined;
    const kept = await inspectActor(actors, to);
    // Last, since the actor's last events may themselves have been parked.
    if (!kept && !pending) return parked.dropOfActor(to.protocol, to.actor);
    if (kept) await closeConnections(brokerClient, kept);
    if (msUntil(1) === 0) throw notErased(before, kept, timeoutMs);
    if (kept?.retrying.length && !isForced) await postEvent(brokerClient, to, "giveUp", undefined, CONTROL);
    await sleep(upTo(pauseMs));
  }
}

/** A request that is late, or that the erasure has itself dropped, shows in what is kept. */
function request(brokerClient: BrokerClient, to: ActorAddress, kind: "delete" | "erase", options: PostOptions) {
  const handled = postEvent(brokerClient, to, kind, undefined, { ...options, wait: true }).catch((error) =>
    error.code === "HS_NO_ANSWER" || error.code === "HS_CALLBACK_FAILED" ? undefined : Promise.reject(error),
  );
  // Nobody awaits one that outlasts its time.
  handled.catch(() => {});
  return handled;
}

/** By id, so that the actor's name is not left in the gateways' streams. */
async function closeConnections({ control }: BrokerClient, { protocol, connections, waiting }: ActorInfo) {
  const to = { protocol, connections: [...connections, ...waiting] };
  if (to.connections.length > 0) await control.post({ effects: [{ op: "kick", to, reason: "server" }], receipts: [] });
}

function partsOf(actor: ActorInfo | undefined): string[] {
  if (!actor) return [];
  const parts = {
    connections: actor.connections.length + actor.waiting.length > 0,
    "events that wait for a retry": actor.retrying.length > 0,
    "events in its inbox": actor.inboxBytes > 0,
    deliveries: actor.deliveries > 0,
    timers: actor.timers.length > 0,
    state: actor.state !== undefined,
  };
  return Object.entries(parts).flatMap(([part, isKept]) => (isKept ? part : []));
}

function notErased(before: ActorInfo | undefined, after: ActorInfo | undefined, ms: number): HalfsyncError {
  const kept = partsOf(after);
  const removed = partsOf(before).filter((part) => !kept.includes(part));
  const sentences = [
    `The actor was not wholly erased within ${ms} ms.`,
    removed.length > 0 ? `Already removed: ${removed.join(", ")}.` : "Nothing is removed yet.",
    `It still has: ${kept.join(", ") || "its record"}.`,
    "The erasure goes on once a worker gets to it. Check that one runs, and that nothing uses the actor any more. Then erase it again.",
  ];
  return new HalfsyncError("HS_NO_ANSWER", sentences.join(" "));
}
