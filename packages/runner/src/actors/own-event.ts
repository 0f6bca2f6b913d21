import { type Attempts, encodeDelivery, protocolOf } from "@halfsync/app";
import { snapshot } from "@halfsync/app/snapshot";
import { HalfsyncError } from "@halfsync/errors";
import {
  type ActorEvent,
  type ActorEventKind,
  type ActorOp,
  type Answer,
  actorEvent,
  bodyOf,
  encodeActorEvent,
  encodeAnswer,
  encodeMail,
  type MessagesBuilder,
  NO_BYTES,
  type RunReport,
  reportOfNoRun,
  weightOf,
} from "@halfsync/wire";
import type { Attempt } from "../attempts/attempt.ts";
import { EffectBuffer } from "../attempts/effect-buffer.ts";
import type { CommitDraft } from "../attempts/event-handler.ts";
import { type ParkedForm, SingleEvent } from "../attempts/single-event.ts";
import type { ThreadTools } from "../attempts/thread-tools.ts";
import { codeOf } from "../recovery/failure.ts";
import type { OpenActor } from "./open-actor.ts";

/** What the event frees in the queues is about its body and this much. */
const EVENT_BYTES = 64;

/** What a report of a failure, or a span, calls each kind of event. The last four call nothing of the app's but its codec. */
const CALLBACK_NAMES: Record<ActorEventKind, string> = {
  post: "actor.onMessage",
  timer: "actor.onTimer",
  settled: "actor.onSettled",
  deliver: "actor.deliver",
  cancel: "actor.cancel",
  delete: "actor.delete",
  ended: "actor.detach",
};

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
  readonly #actor: OpenActor;
  readonly #event: ActorEvent;

  constructor(tools: ThreadTools, actor: OpenActor, event: ActorEvent, receivedAt: number) {
    const { id, kind, isReplay, trace } = event;
    super(tools, { id, protocol: actor.tools.protocolName, kind, receivedAt, isReplay, trace });
    this.actorName = actor.name;
    this.policy = protocolOf(tools.app, this.protocolName);
    this.effects = new EffectBuffer(tools);
    this.#actor = actor;
    this.#event = event;
  }

  get callbackName(): string {
    return CALLBACK_NAMES[this.#event.kind];
  }

  override get isTraced(): boolean {
    const { kind } = this.#event;
    return kind === "post" || kind === "timer" || kind === "settled" || this.trace !== "";
  }

  protected get outputBytes(): number {
    return this.effects.bytes;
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
        if (!definition.onMessage) throw this.#lacks("onMessage");
        return definition.onMessage(view(), bodyOf(event, "post"), this.frame(attempt));
      case "timer": {
        if (!definition.onTimer) throw this.#lacks("onTimer");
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
      case "ended":
        return actor.onLeaving(bodyOf(event, "ended"));
      case "delete":
        return actor.stage({ kind: "delete" });
    }
  }

  prepare(_attempt: Attempt, result: unknown): Plan {
    const { client, body } = this.#event;
    const reply = client === "" ? undefined : this.#reply({ value: snapshot(result, "What onMessage returned") });
    const poster = { freedBytes: weightOf(EVENT_BYTES + body.length), canPauseFor: () => false };
    this.effects.check(this.tools.ledger, "small", poster);
    const actorGrowth = this.#actor.check();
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

  /** A command has no codec, so a worker encodes its delivery. The operator waits to hear if that fails. */
  isFinal(error: Error): boolean {
    return this.#event.kind === "deliver" && codeOf(error) === "HS_BAD_MESSAGE";
  }

  report(draft: CommitDraft): RunReport<MessagesBuilder> {
    if (this.parked) this.parked.addTo(draft);
    else if (this.isFinished) draft.counts.actorEvents++;
    return reportOfNoRun(this.effects.take(draft));
  }

  protected parkedForm(): ParkedForm {
    const actor = this.#actor;
    const number = actor.tools.serials.nextParkedNumber(actor.tools.now());
    const payload = encodeActorEvent(this.#forReplay());
    return { connection: actor.id, actor: actor.name, number, payload, session: NO_BYTES };
  }

  protected onParked(id: string, error: Error): void {
    this.#finish(this.#reply({ value: undefined, error: `${id} was parked: ${error.message}` }));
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

  #reply(outcome: Pick<Answer, "value" | "error">): ActorOp | undefined {
    const { client, id: token } = this.#event;
    return client === ""
      ? undefined
      : ["reply", client, encodeAnswer({ token, connection: "", user: undefined, ...outcome })];
  }

  #finish(reply: ActorOp | undefined): void {
    if (reply) this.#actor.ops.push(reply);
    this.isFinished = true;
  }

  #lacks(callback: string): HalfsyncError {
    return new HalfsyncError(
      "HS_BAD_APP",
      `This worker's ${this.protocolName} has no actor.${callback}. Deploy the release that has.`,
    );
  }
}
