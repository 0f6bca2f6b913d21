// The gateway without its transports, for whoever brings links of their own.
export type { Connection } from "./connections/connection.ts";
export { Gateway } from "./connections/gateway.ts";
export type { Farewell, Link } from "./connections/link.ts";
export { GatewayStats } from "./stats.ts";
