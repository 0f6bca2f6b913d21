export type * from "./actor.ts";
export type * from "./addressing.ts";
export {
  type App,
  actorOf,
  assertHasTask,
  assertTakesPosts,
  type Completion,
  defineApp,
  type MessageOf,
  type PostOf,
  type Protocols,
  protocolOf,
  withProtocols,
} from "./app.ts";
export type * from "./conn.ts";
export { currentConnection } from "./current.ts";
export { encodeDelivery, encodeMessage } from "./encode.ts";
export type * from "./endpoints.ts";
export { ADDRESSES, changesBetween, differingParts, type Fingerprints, fingerprintsOf } from "./fingerprints.ts";
export type * from "./frame.ts";
export type * from "./monitoring.ts";
export {
  type Attempts,
  DEFAULT_MODE,
  DEFAULTS,
  defineProtocol,
  type History,
  type Mode,
  modeOf,
  type Protocol,
  type RateLimit,
} from "./protocol.ts";
export type * from "./task.ts";
