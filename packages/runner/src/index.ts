export type { Spawn } from "./messages.ts";
export { Runner } from "./runner.ts";
export { spawnThread } from "./spawn.ts";
