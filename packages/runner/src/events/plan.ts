import type { UpgradeVerdict } from "@halfsync/app";
import type { Attempt } from "../attempts/attempt.ts";
import type { EffectBuffer } from "../attempts/effect-buffer.ts";
import type { Poster } from "../attempts/post-buffer.ts";
import { fullError } from "../shares/ledger.ts";
import type { OpenSession } from "../state/session.ts";
import { type Parker, placeForFailed } from "./connection-parking.ts";
import { checkTasks } from "./connection-tasks.ts";
import type { HeldActor } from "./held-actor.ts";
import { verdictOf } from "./lifecycle.ts";
import type { Position } from "./position.ts";

/** What becomes of a frame whose `onError` has succeeded. It is parked with the `session` that it was given. */
export type GivenUp =
  { fate: "drop" } | { fate: "park" | "refuse"; error: Error; session: Buffer; closesConnection: boolean };

/** What was found out about a connection's attempt that can be kept whole. */
export interface Plan {
  readonly actorGrowth: number;
  readonly sessionGrowth: number;
  /** A full inbox or mailbox that it adds to. */
  readonly waitsFor?: string | undefined;
  readonly verdict?: UpgradeVerdict | undefined;
  readonly givenUp?: GivenUp | undefined;
}

/** All that planning sees of a connection. Nothing here changes the connection, its actor or the ledger. */
interface Checks extends Parker, Poster {
  readonly batch: Parker["batch"] & { readonly isBacklog: boolean };
  readonly keepsState: boolean;
  readonly position: Pick<Position, "kind">;
  readonly effects: Pick<EffectBuffer, "check">;
  readonly session: Pick<OpenSession, "checkState" | "encode">;
  readonly tie: { readonly actor: Pick<HeldActor, "check"> } | undefined;
}

/** Most frames have this plan, so they allocate none. */
const PLAIN: Plan = { actorGrowth: 0, sessionGrowth: 0 };

/** Throws unless all that the attempt asked for can be kept. With a `failure`, the attempt was its `onError`. */
export function planFor(connection: Checks, attempt: Attempt, result: unknown, failure: Error | undefined): Plan {
  const { ledger, isBacklog } = connection.batch;
  const isUpgrade = connection.position.kind === "upgrade";
  const verdict = isUpgrade ? verdictOf(result) : undefined;
  if (verdict && "status" in verdict) return { ...PLAIN, verdict };
  const givenUp = failure && fateOf(connection, failure, result);
  const waitsFor = connection.effects.check(ledger, isBacklog ? "large" : "small", connection);
  if (attempt.tasks) checkTasks(ledger, connection.protocolName, attempt.tasks);
  const actorGrowth = connection.tie?.actor.check(connection) ?? 0;
  const sessionGrowth = connection.keepsState ? connection.session.checkState(!isUpgrade, actorGrowth) : 0;
  const isPlain = actorGrowth + sessionGrowth === 0 && !waitsFor && !verdict && !givenUp;
  return isPlain ? PLAIN : { actorGrowth, sessionGrowth, waitsFor, verdict, givenUp };
}

function fateOf(connection: Checks, error: Error, result: unknown): GivenUp {
  if (result === "drop") return { fate: "drop" };
  const fate = placeForFailed(connection, error);
  if (fate === "wait") throw fullError("parked");
  const closesConnection = result !== "continue" || fate === "refuse";
  return { fate, error, session: connection.session.encode(), closesConnection };
}
