export type { ConnectionInfo } from "@halfsync/broker";
export { addressOf } from "./addressing.ts";
export { clientCalls } from "./client.ts";
export { connect } from "./connect.ts";
export { Exchange } from "./exchange.ts";
export { jsonable } from "./jsonable.ts";
export { listAll, listPage } from "./listing.ts";
export type * from "./types.ts";
