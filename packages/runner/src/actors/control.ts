import { type ActorEvent, bodyOf, type ControlKind, type Retry } from "@halfsync/wire";
import { beginClearing, onMark } from "./clearing.ts";
import { type OpenActor, runSource } from "./open-actor.ts";

/** What each control event does to its actor. `at` is the broker's time when it came. */
export const CONTROLS: Record<ControlKind, (actor: OpenActor, event: ActorEvent, at: number) => void> = {
  ended(actor, event) {
    const [connection = "", batch, closeReason] = bodyOf(event, "ended").split(" ");
    actor.onLeaving(connection);
    if (closeReason) actor.members.markLastRun(connection, { batch: Number(batch), closeReason });
  },
  park: (actor, event) => beginClearing(actor, "park", "An operator parked the actor's posts.", event),
  mark: onMark,

  /** Each gets one more attempt, at once, since `onError` and the parked record need the error itself. */
  giveUp(actor, event) {
    const connection = bodyOf(event, "giveUp");
    const { held, timers } = actor.record;
    // A replay's source goes on after a dot.
    const isMeant = (source: string) => connection === undefined || source.split(".")[0] === runSource(connection);
    const retries: (Retry | undefined)[] = [...held].flatMap(([source, retry]) => (isMeant(source) ? retry : []));
    if (connection === undefined) for (const { retry } of timers.values()) retries.push(retry);
    const failing = retries.filter((retry) => retry !== undefined).filter(({ failingMs }) => failingMs > 0);
    for (const retry of failing) Object.assign(retry, { isGivenUp: true, at: actor.tools.now(), waitMs: 0 });
    actor.reply(event, { value: failing.length });
  },

  erase(actor, event) {
    actor.erase();
    beginClearing(actor, "drop", "The actor was erased.", event);
  },
};
