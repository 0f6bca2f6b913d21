import {
  type Actor,
  type ActorDefinition,
  type ActorRecipients,
  type DeliverOptions,
  encodeMessage,
  protocolOf,
  type Settlement,
  type Target,
} from "@halfsync/app";
import { HalfsyncError } from "@halfsync/errors";
import { checkDelivery, checkName, encodeMail } from "@halfsync/wire";
import type { Attempt } from "../attempts/attempt.ts";
import { recipients, type Sender } from "../conn/recipients.ts";
import type { Listing } from "../events/held-actor.ts";
import type { ActorState } from "./actor-state.ts";
import type { Members } from "./members.ts";

/** What an attempt asks of its actor. Times are the broker's. */
export type ActorChange =
  | { kind: "setTimer"; name: string; dueAt: number }
  | { kind: "clearTimer"; name: string }
  /** One that `wasAccepted` came through the inbox, so its sender has been told that it is kept. */
  | { kind: "deliver"; id: string; blob: Buffer; expiresAt: number; wasAccepted: boolean }
  | { kind: "settle"; id: string; outcome: Settlement["outcome"] }
  | { kind: "delete" };

/** What an `actor` shows, and where it stages its changes. */
export interface ViewedActor {
  readonly id: string;
  readonly name: string;
  readonly state: ActorState;
  readonly members: Members;
  readonly hasHeldInput: boolean;
  readonly tools: { readonly definition: ActorDefinition; now(): number };
  stage(change: ActorChange): void;
}

const refuse = (message: string) => new HalfsyncError("HS_BAD_ARGUMENT", message);

/** The `actor` of one attempt. It checks each request, and stages it. */
export class AttemptActor implements Actor {
  readonly #actor: ViewedActor;
  readonly #sender: Sender;
  readonly #attempt: Attempt;
  readonly #listing: Listing | undefined;
  #connections: string[] | undefined;

  constructor(actor: ViewedActor, sender: Sender, attempt: Attempt, listing: Listing | undefined) {
    this.#actor = actor;
    this.#sender = sender;
    this.#attempt = attempt;
    this.#listing = listing;
  }

  get name(): string {
    return this.#actor.name;
  }

  get state(): unknown {
    this.#attempt.assertOpen();
    return this.#actor.state.open.value;
  }

  set state(value: unknown) {
    this.#attempt.assertOpen();
    this.#actor.state.open.value = value;
  }

  get connections(): readonly string[] {
    this.#attempt.assertOpen();
    this.#connections ??= this.#actor.members.listed(this.#listing);
    return this.#connections;
  }

  get isRetrying(): boolean {
    this.#attempt.assertOpen();
    return this.#actor.hasHeldInput;
  }

  to(target: Target): ActorRecipients<unknown> {
    return recipients(this.#sender, this.#attempt, target, this.#actor.id);
  }

  setTimer(name: string, ms: number): void {
    const { tools } = this.#actor;
    if (!tools.definition.onTimer)
      throw refuse(`actor.setTimer needs an onTimer in the actor of the protocol ${this.#sender.protocolName}.`);
    if (!(Number.isFinite(ms) && ms >= 0)) throw refuse(`An actor's timer is set for 0 ms or more, not ${ms}.`);
    this.#stage({ kind: "setTimer", name: checkName("timer's name", name), dueAt: Math.ceil(tools.now() + ms) });
  }

  clearTimer(name: string): void {
    this.#stage({ kind: "clearTimer", name: checkName("timer's name", name) });
  }

  deliver(message: unknown, options: DeliverOptions): void {
    const { id, ttlMs } = checkDelivery(options);
    const blob = encodeMail(encodeMessage(protocolOf(this.#sender.app, this.#sender.protocolName).codec, message));
    this.#stage({ kind: "deliver", id, blob, expiresAt: this.#actor.tools.now() + ttlMs, wasAccepted: false });
  }

  ack(id: string): void {
    this.#settle(id, "acked");
  }

  cancel(id: string): void {
    this.#settle(id, "cancelled");
  }

  delete(): void {
    this.#stage({ kind: "delete" });
  }

  /** A device may echo anything for an id. Text that no delivery could have is as unknown as any other. */
  #settle(id: string, outcome: Settlement["outcome"]): void {
    if (typeof id !== "string") throw refuse(`A delivery's id is text, not ${typeof id}.`);
    this.#stage({ kind: "settle", id, outcome });
  }

  #stage(change: ActorChange): void {
    this.#attempt.assertOpen();
    this.#actor.stage(change);
  }
}
