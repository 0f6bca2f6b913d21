import { type Attempts, encodeDelivery, protocolOf } from "@halfsync/app";
import { snapshot } from "@halfsync/app/snapshot";
import { HalfsyncError } from "@halfsync/errors";
import {
  type ActorEvent,
  type ActorEventKind,
  type ActorOp,
  actorEvent,
  bodyOf,
  type Clearing,
  type ControlKind,
  encodeActorEvent,
  encodeMail,
  type MessagesBuilder,
  NO_BYTES,
  type RoomWait,
  type RunReport,
  reportOfNoRun,
  weightOf,
} from "@halfsync/wire";
import { Attempt } from "../attempts/attempt.ts";
import { EffectBuffer } from "../attempts/effect-buffer.ts";
import type { CommitDraft, Wait } from "../attempts/event-handler.ts";
import { type ParkedForm, SingleEvent } from "../attempts/single-event.ts";
import type { ThreadTools } from "../attempts/thread-tools.ts";
import { codeOf } from "../recovery/failure.ts";
import { NoRoomForPosts, type Overdraft } from "../shares/ledger.ts";
import { type OpenActor, replyOp } from "./open-actor.ts";
import { lacking } from "./stand-in.ts";

/** What the event frees in the queues is about its body and this much. */
const EVENT_BYTES = 64;

/** What a report of a failure, or a span, calls each kind of event. The last three call nothing of the app's but its codec. */
const CALLBACK_NAMES: Record<Exclude<ActorEventKind, ControlKind>, string> = {
  post: "actor.onMessage",
  timer: "actor.onTimer",
  settled: "actor.onSettled",
  deliver: "actor.deliver",
  cancel: "actor.cancel",
  delete: "actor.delete",
};

/** What an event's place in its source's list means for it. */
export interface Place {
  /** The hops of its own posts. */
  hops: number;
  overdraft: Overdraft;
  /** It is parked or dropped, with no callback. */
  clearing?: Clearing | undefined;
}

/** A timer is in no list, and is the origin of its posts. */
const NO_PLACE: Place = { hops: 0, overdraft: "none" };

interface Plan {
  actorGrowth: number;
  /** For the outside caller that waits, if one does. */
  reply: ActorOp | undefined;
}

const PLAIN: Plan = { actorGrowth: 0, reply: undefined };

/** One of an actor's own events: a post, a timer, a settlement, or a request that concerns its mailbox. */
export class OwnEvent extends SingleEvent<Plan> {
  readonly actorName: string;
  readonly policy: Attempts;
  readonly effects: EffectBuffer;
  readonly hops: number;
  readonly overdraft: Overdraft;
  /** What it waits for, once its posts have found no room. */
  room: RoomWait | undefined;
  readonly #clearing: Clearing | undefined;
  readonly #actor: OpenActor;
  readonly #event: ActorEvent;

  constructor(tools: ThreadTools, actor: OpenActor, event: ActorEvent, receivedAt: number, place = NO_PLACE) {
    const { id, kind, isReplay, trace } = event;
    super(tools, { id, protocol: actor.tools.protocolName, kind, receivedAt, isReplay, trace });
    this.actorName = actor.name;
    this.policy = protocolOf(tools.app, this.protocolName);
    this.effects = new EffectBuffer(tools);
    this.hops = place.hops;
    this.overdraft = place.overdraft;
    this.#clearing = place.clearing;
    this.#actor = actor;
    this.#event = event;
  }

  get callbackName(): string {
    return CALLBACK_NAMES[this.#event.kind as keyof typeof CALLBACK_NAMES];
  }

  override get isTraced(): boolean {
    const { kind } = this.#event;
    return kind === "post" || kind === "timer" || kind === "settled" || this.trace !== "";
  }

  protected get outputBytes(): number {
    return this.effects.bytes;
  }

  /** Parking them is what frees an actor's posts, so those may overdraw the parked store. */
  protected override get mayOverdrawParked(): boolean {
    return this.#clearing !== undefined;
  }

  override skip(): "skipped" | "needed" | Wait {
    if (!this.#clearing) return "needed";
    const { fate, why } = this.#clearing;
    if (fate === "drop") this.#finish(replyOp(this.#event, { value: undefined, error: why }));
    const error = Object.assign(new HalfsyncError("HS_PARKED_UNHANDLED", why), { stack: undefined });
    const wait = fate === "park" ? this.giveUp(new Attempt(0), error) : undefined;
    if (!wait) this.#clearing.count++;
    return wait ?? "skipped";
  }

  invoke(attempt: Attempt): unknown {
    const [actor, event] = [this.#actor, this.#event];
    const { definition } = actor.tools;
    const view = () => {
      actor.beginAttempt();
      return actor.view(this, attempt);
    };
    switch (event.kind) {
      case "post":
        if (!definition.onMessage) throw lacking(this.protocolName, "actor.onMessage");
        return definition.onMessage(view(), bodyOf(event, "post"), this.frame(attempt));
      case "timer": {
        if (!definition.onTimer) throw lacking(this.protocolName, "actor.onTimer");
        const name = bodyOf(event, "timer");
        // Its place is free for the callback to use. After a replay, a timer of this name is a newer one.
        if (!this.isReplay) actor.stage({ kind: "clearTimer", name });
        return definition.onTimer(view(), name, this.frame(attempt));
      }
      case "settled":
        return definition.onSettled?.(view(), bodyOf(event, "settled"), this.frame(attempt));
      case "deliver": {
        const body = bodyOf(event, "deliver");
        const blob = encodeMail(
          "encoded" in body ? body.encoded : encodeDelivery(this.app, this.protocolName, body.message),
        );
        return actor.stage({
          kind: "deliver",
          id: body.id,
          blob,
          expiresAt: (body.acceptedAt ?? this.receivedAt) + body.ttlMs,
          wasAccepted: true,
        });
      }
      case "cancel":
        return actor.stage({ kind: "settle", id: bodyOf(event, "cancel"), outcome: "cancelled" });
      case "delete":
        return actor.stage({ kind: "delete" });
    }
  }

  prepare(_attempt: Attempt, result: unknown): Plan {
    const { client, body } = this.#event;
    const reply =
      client === "" ? undefined : replyOp(this.#event, { value: snapshot(result, "What onMessage returned") });
    const poster = {
      freedBytes: weightOf(EVENT_BYTES + body.length),
      overdraft: this.overdraft,
      canPauseFor: () => false,
    };
    this.effects.check(this.tools.ledger, "small", poster);
    const actorGrowth = this.#actor.check(this);
    return actorGrowth === 0 && !reply ? PLAIN : { actorGrowth, reply };
  }

  apply({ actorGrowth, reply }: Plan): void {
    this.#actor.keep(actorGrowth);
    this.effects.keep(this.tools.ledger);
    this.#finish(reply);
  }

  undo(): "failed" {
    this.effects.discard();
    this.#actor.discard();
    return "failed";
  }

  /** A post that was accepted is never given up for lack of room, unless that is a deadlock. */
  waitFor(error: Error): Wait | undefined {
    if (!(error instanceof NoRoomForPosts) || this.hops === 0) return undefined;
    this.room = { ...error.need, hops: this.hops, deadlockMs: 0, moves: -1 };
    return { reason: error.message, isCheap: true };
  }

  /** A command has no codec, so a worker encodes its delivery. The operator waits to hear if that fails. */
  isFinal(error: Error): boolean {
    return this.#event.kind === "deliver" && codeOf(error) === "HS_BAD_MESSAGE";
  }

  report(draft: CommitDraft): RunReport<MessagesBuilder> {
    if (this.parked) this.parked.addTo(draft);
    else if (this.isFinished && !this.#clearing) draft.counts.actorEvents++;
    return reportOfNoRun(this.effects.take(draft));
  }

  protected parkedForm(): ParkedForm {
    const actor = this.#actor;
    const number = actor.tools.serials.nextParkedNumber(actor.tools.now());
    const payload = encodeActorEvent(this.#forReplay());
    return { connection: actor.id, actor: actor.name, number, payload, session: NO_BYTES };
  }

  protected onParked(id: string, error: Error): void {
    this.#finish(replyOp(this.#event, { value: undefined, error: `${id} was parked: ${error.message}` }));
  }

  /** A replay is received anew, which must not give a delivery a new life. */
  #forReplay(): ActorEvent {
    const event = this.#event;
    if (event.kind !== "deliver") return event;
    return actorEvent(
      "deliver",
      event.id,
      { acceptedAt: this.receivedAt, ...bodyOf(event, "deliver") },
      { trace: event.trace },
    );
  }

  #finish(reply: ActorOp | undefined): void {
    if (reply) this.#actor.ops.push(reply);
    this.isFinished = true;
  }
}
