import type { Addressing, DeliverOptions } from "./addressing.ts";
import type { Frame } from "./frame.ts";

/**
 * An actor, as one attempt at one callback sees it: a name with state, timers and a mailbox, which outlive connections
 * and processes. Its callbacks and those of its connections never overlap. What a callback asks of it commits together
 * with that callback's other effects, or not at all.
 */
export interface Actor<Out = unknown, State = unknown, Message = unknown> extends Addressing<Out, Message> {
  /** Unique within its protocol. */
  readonly name: string;
  /** Yours to change or replace. It keeps what `conn.state` keeps. */
  state: State;
  /** The ids of the attached connections, oldest login first. In `onClose`, the one that closes is not listed. */
  readonly connections: readonly string[];
  /** Whether a post to it, or an event of one of its connections, has failed and waits for its retry. */
  readonly isRetrying: boolean;
  /** Calls the actor's `onTimer` after `ms`, with or without a connection. It replaces any timer of that name. */
  setTimer(name: string, ms: number): void;
  /** Cancels a timer, even one that is due but not yet handled. */
  clearTimer(name: string): void;
  /** Keeps a message in the mailbox, and offers it to the newest connection, other than HTTP's, until it is settled. */
  deliver(message: Out, options: DeliverOptions): void;
  /** Settles a delivery as `"acked"`. An unknown id is ignored. */
  ack(id: string): void;
  /** Settles a delivery as `"cancelled"`. An unknown id is ignored. */
  cancel(id: string): void;
  /** Forgets the state and the timers, and cancels every delivery. Connections stay attached. */
  delete(): void;
}

/** How a delivery ended. */
export interface Settlement {
  /** The id that it was given. */
  id: string;
  /** An expired or cancelled message may still have arrived, unless it was never sent. */
  outcome: "acked" | "expired" | "cancelled";
  /** How often it was handed to a connection. */
  timesSent: number;
}

/** How a mailbox offers its messages. */
export interface MailboxOptions {
  /** How many may be sent and not yet settled: 1 unless told otherwise, and 1,000 at most, within 1 MiB. */
  window?: number;
  /** How long until one of those is sent again: 30,000 unless told otherwise, or `Infinity`. */
  ackTimeoutMs?: number;
}

type ActorOf<Out, State, Message> = Actor<NoInfer<Out>, NoInfer<State>, NoInfer<Message>>;

/** The actors of a protocol. The protocol's `timeoutMs` and `retry` apply to these callbacks too. */
export interface ActorDefinition<Out = unknown, State = unknown, Message = unknown> {
  /** Makes a new actor's state. A top-level key that this gains appears in stored actors too, with its default. */
  state?(): State;
  /** Raise it when stored state needs `migrate`: 0 unless told otherwise. Code that meets a newer state fails, and is retried. */
  stateVersion?: number;
  /** Brings a state of an older version up to date, when it is first read. Return the new state, or change the old one. */
  migrate?(state: unknown, fromVersion: number): unknown;
  /** Handles a post. A caller outside that waits gets what it returns. Write it before other callbacks, and it types `post`. */
  onMessage?(actor: ActorOf<Out, State, Message>, message: Message, frame: Frame): unknown;
  /** Runs when a timer set by `actor.setTimer` is due. */
  onTimer?(actor: ActorOf<Out, State, Message>, name: string, frame: Frame): unknown;
  /** Runs once for each delivery, when it has ended. */
  onSettled?(actor: ActorOf<Out, State, Message>, settlement: Settlement, frame: Frame): unknown;
  /** How deliveries are offered. */
  mailbox?: MailboxOptions;
  /** Forgets an actor that has been unused this long, and has no timer, delivery or connection. By default, never. */
  ttlMs?: number;
}
