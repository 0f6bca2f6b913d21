import type { App, Attempts, Frame } from "@halfsync/app";
import type { Log } from "@halfsync/host";
import { type MessagesBuilder, NO_BYTES, type RunReport, type Segment, type Trace } from "@halfsync/wire";
import { FOR_PARKED_STORE, ParkedBuffer, type ParkedFacts } from "../recovery/parking.ts";
import { type Attempt, EventFrame } from "./attempt.ts";
import type { CommitDraft, EventHandler, Wait } from "./event-handler.ts";
import type { ThreadTools } from "./thread-tools.ts";

interface EventFacts {
  id: string;
  protocol: string;
  kind: ParkedFacts["kind"];
  receivedAt: number;
  isReplay: boolean;
  trace: Trace;
}

/** What is kept of an event that is parked, besides its facts. */
export interface ParkedForm extends Pick<ParkedFacts, "connection" | "actor" | "number"> {
  payload: Buffer;
  session: Buffer;
}

/** A run of one event that is no connection's: a completion, a task, or one of an actor's own. */
export abstract class SingleEvent<Plan> implements EventHandler<Plan> {
  readonly id: string;
  readonly protocolName: string;
  readonly app: App;
  readonly log: Log;
  readonly isReplay: boolean;
  readonly trace: Trace;
  readonly user = undefined;
  readonly isInOnError = false;
  readonly isBulk = false;
  readonly resplit: Segment[] = [];
  sessionBytes: Buffer = NO_BYTES;
  isFinished = false;
  protected readonly tools: ThreadTools;
  protected readonly receivedAt: number;
  protected parked: ParkedBuffer | undefined;
  readonly #kind: EventFacts["kind"];

  constructor(tools: ThreadTools, { id, protocol, kind, receivedAt, isReplay, trace }: EventFacts) {
    this.id = id;
    this.protocolName = protocol;
    this.app = tools.app;
    this.log = tools.log;
    this.isReplay = isReplay;
    this.trace = trace;
    this.tools = tools;
    this.receivedAt = receivedAt;
    this.#kind = kind;
  }

  abstract readonly policy: Attempts;
  abstract readonly callbackName: string;
  abstract invoke(attempt: Attempt): unknown;
  abstract prepare(attempt: Attempt, result: unknown): Plan;
  abstract apply(plan: Plan): void;
  abstract undo(): "failed";
  abstract report(draft: CommitDraft): RunReport<MessagesBuilder>;
  /** The size of the effects that are not yet reported. */
  protected abstract get outputBytes(): number;
  protected abstract parkedForm(): ParkedForm;
  /** Ends the run, whose event has been parked under this id. */
  protected abstract onParked(id: string, error: Error): void;

  /** The protocol whose part of the parked store it takes. */
  protected get parkedUnder(): string {
    return this.protocolName;
  }

  protected get mayOverdrawParked(): boolean {
    return false;
  }

  get isTraced(): boolean {
    return true;
  }

  get reached(): number {
    return Number(this.isFinished);
  }

  get unreportedBytes(): number {
    return this.outputBytes + (this.parked?.bytes ?? 0);
  }

  skip(): "skipped" | "needed" | Wait {
    return "needed";
  }

  frame(attempt: Attempt): Frame {
    return new EventFrame(this, this.#kind, this.receivedAt, attempt);
  }

  giveUp(attempt: Attempt, error: Error): Wait | undefined {
    const { ledger, clock } = this.tools;
    if (!this.isReplay && !ledger.fitsParked(this.parkedUnder, this.mayOverdrawParked, clock.monotonic()))
      return FOR_PARKED_STORE;
    const { id, attempt: attempts, receivedAt } = this.frame(attempt);
    const { payload, session, ...owner } = this.parkedForm();
    const who = { protocol: this.protocolName, ...owner, remoteAddress: "", user: "" };
    const facts = { id, kind: this.#kind, ...who, receivedAt, attempts, parkedAt: clock.now() };
    this.parked = new ParkedBuffer();
    ledger.add("parked", this.parkedUnder, this.parked.add(facts, payload, session, error));
    this.onParked(id, error);
    return undefined;
  }
}
