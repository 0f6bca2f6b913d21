import type { Protocol } from "@halfsync/app";
import type { JobData, RunNote } from "@halfsync/broker";
import type { BatchHeader, Replay } from "@halfsync/wire";
import type { ThreadTools } from "../attempts/thread-tools.ts";
import type { HeldActor } from "./held-actor.ts";

/** What the runs of one batch have in common. */
export interface OpenBatch extends ThreadTools {
  readonly header: BatchHeader;
  readonly protocol: Protocol;
  readonly isBacklog: boolean;
  readonly bases?: JobData["bases"];
  readonly notes: Record<number, RunNote>;
  /** The batch may have killed a worker, so no callback gets more than one frame. */
  readonly isolatesCrashes: boolean;
  /** Present in a replay. Once one of its events has failed again, those behind it are parked again. */
  readonly replay: Replay;
  /** The `LEVEL` of its gateway. */
  readonly level: number;
  /** Present when the runs are part of an actor's turn. */
  readonly actor?: HeldActor;
}
