import { actors } from "../../chaos/actors/protocol.ts";
import { WORKLOADS as OF_CHAOS } from "../../chaos/run.ts";
import { streams } from "../../chaos/streams/protocol.ts";
import { Devices, devices } from "./devices.ts";
import { Diallers } from "./diallers.ts";
import { FanOut, spreading } from "./fan-out.ts";
import { Hoarders, hoarding } from "./hoarders.ts";
import { Mailboxes, mailboxes } from "./mailboxes.ts";
import { Operations, operated } from "./operations.ts";
import { downloads, SlowReaders } from "./slow-readers.ts";
import { hopeless, Unblocking } from "./unblocking.ts";

/** Each kind of traffic, with the protocols that it needs. */
export const WORKLOADS = {
  connections: { Traffic: OF_CHAOS.connections, protocols: {} },
  actors: { Traffic: OF_CHAOS.actors, protocols: { actors } },
  streams: { Traffic: OF_CHAOS.streams, protocols: { streams } },
  devices: { Traffic: Devices, protocols: { devices } },
  operations: { Traffic: Operations, protocols: { operated } },
  "slow-readers": { Traffic: SlowReaders, protocols: { downloads } },
  "fan-out": { Traffic: FanOut, protocols: { spreading } },
  mailboxes: { Traffic: Mailboxes, protocols: { mailboxes } },
  diallers: { Traffic: Diallers, protocols: {} },
  unblocking: { Traffic: Unblocking, protocols: { hopeless } },
  hoarders: { Traffic: Hoarders, protocols: { hoarding } },
};
