import type { App } from "@halfsync/app";
import type { Log } from "@halfsync/host";
import type { Clock } from "@halfsync/host/clock";
import type { Ledger } from "../shares/ledger.ts";
import type { Serials } from "./serials.ts";

/** What all the handlers of a thread share. */
export interface ThreadTools {
  readonly app: App;
  readonly clock: Clock;
  readonly log: Log;
  readonly ledger: Ledger;
  readonly serials: Serials;
}
