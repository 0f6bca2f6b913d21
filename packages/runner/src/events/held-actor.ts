import type { Actor } from "@halfsync/app";
import type { Attempt } from "../attempts/attempt.ts";
import type { Sender } from "../conn/recipients.ts";
import type { Borrower } from "../shares/ledger.ts";

/** The actor whose turn a run is part of, as the run's events need it. */
export interface HeldActor {
  readonly id: string;
  readonly name: string;
  /** An attachment of another epoch is one that the actor does not know. */
  readonly epoch: number;
  readonly members: { hasJoined(connection: string): boolean };
  readonly hasMail: boolean;
  /** Throws if its state is of a newer version than this code. Otherwise it counts as used. */
  beginAttempt(): void;
  /** `listing` adds or leaves out the connection whose `onAttach` or `onClose` this is. */
  view(sender: Sender, attempt: Attempt, listing?: Listing): Actor;
  /** Throws if what the attempt asked of the actor cannot be stored. It keeps nothing, and returns its `growth`. */
  check(borrower: Borrower): number;
  keep(growth: number): void;
  discard(): void;
  /** The connection has had its `onAttach`. Returns whether messages to the actor should reach it. */
  onJoined(connection: string): boolean;
  /** The connection has closed itself or failed, so it gets no more deliveries. */
  onLeaving(connection: string): void;
  isLeaving(connection: string): boolean;
  /** Whether the connection was attached when an operator erased the actor, and so gets no more callbacks. */
  wasErasedWith(connection: string): boolean;
  onClosed(connection: string): void;
}

export interface Listing {
  connection: string;
  isListed: boolean;
}
