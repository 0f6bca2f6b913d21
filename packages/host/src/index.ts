export { Host, type Service } from "./host.ts";
export { cannotListen } from "./listen.ts";
export type { Log, LogLevel } from "./log.ts";
export type { Metrics, Reading } from "./metrics.ts";
export type { Settings } from "./settings.ts";
