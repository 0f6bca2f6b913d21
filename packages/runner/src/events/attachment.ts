import type { Actor } from "@halfsync/app";
import {
  type ActorOp,
  type Attachment,
  type BatchHeader,
  type EventKind,
  eventSegment,
  type Run,
  runsItem,
} from "@halfsync/wire";
import type { Attempt } from "../attempts/attempt.ts";
import type { Sender } from "../conn/recipients.ts";
import type { OpenSession } from "../state/session.ts";
import type { HeldActor } from "./held-actor.ts";

/**
 * Puts the attach event in front of a run. It shares the number of the event before it, so no later event's number
 * changes, and the gateway need not know of it.
 */
export function withAttachEvent(run: Run, at: number): Run {
  return { ...run, first: run.first - 1, segments: [eventSegment("attach", at), ...run.segments] };
}

/** The ops that move a run to an actor's inbox. It stays listed under its batch, for the audit and the reaper. */
export function opsToMove(header: BatchHeader, actor: string, run: Run): ActorOp[] {
  return [
    ["runs", header.gateway, String(run.connection), header.number, 1],
    ["select", header.protocol, actor],
    ["push", "", runsItem({ ...header, runs: [run] })],
  ];
}

interface AttachedConnection extends Sender {
  readonly id: string;
  readonly session: OpenSession;
  readonly isReplay: boolean;
}

/** What the events of an attached connection do to its actor. A replay changes the actor's state, and never its members. */
export class ActorTie {
  readonly actor: HeldActor;
  readonly #connection: AttachedConnection;
  /** The actor has the right epoch, and yet not this member. */
  #isForgotten = false;

  constructor(connection: AttachedConnection, actor: HeldActor) {
    this.#connection = connection;
    this.actor = actor;
  }

  /** Its attachment, until `onAttach` has run; and again if Redis has lost that. */
  get pending(): Attachment | undefined {
    const { session, isReplay } = this.#connection;
    const { attachment } = session.fields;
    const isKnown = attachment?.epoch !== 0 && attachment?.epoch === this.actor.epoch && !this.#isForgotten;
    return isReplay || isKnown ? undefined : attachment;
  }

  /** Adds the attach event if that is due. The close of a lost gateway has no number, and comes without. */
  withDueAttach(run: Run): Run {
    // Reading a large room's members is slow, so they are asked only when the gateway has raised the event.
    if (run.segments.find(({ bounds }) => bounds.length > 0)?.kind === "attach") {
      this.#isForgotten = !this.actor.members.hasJoined(this.#connection.id);
      return run;
    }
    const { pending } = this;
    return pending && run.first > 0 ? withAttachEvent(run, pending.at) : run;
  }

  view(kind: EventKind, attempt: Attempt): Actor {
    const { id, isReplay } = this.#connection;
    const isListing = !isReplay && (kind === "attach" || kind === "close");
    return this.actor.view(
      this.#connection,
      attempt,
      isListing ? { connection: id, isListed: kind === "attach" } : undefined,
    );
  }

  /** Makes it a member, once. That precedes the effects of `onAttach`, so what that sends to the actor reaches it too. */
  join(): void {
    const { id, session, effects } = this.#connection;
    const { actor, pending } = this;
    if (!pending) return;
    this.#isForgotten = false;
    session.update({ attachment: { ...pending, epoch: actor.epoch } });
    if (actor.onJoined(id)) effects.append({ op: "attach", actor: actor.name });
  }

  /** The connection is past an event, whether that succeeded or was given up. */
  onPassed(kind: EventKind): void {
    const { id, session, isReplay } = this.#connection;
    if (isReplay) return;
    const { actor } = this;
    if (kind === "close") return actor.onClosed(id);
    if (kind === "attach") this.join();
    const { phase } = session.fields;
    if (phase === "closing" || phase === "failed") actor.onLeaving(id);
  }
}
