export type { Witness } from "./context.ts";
export { Executor } from "./executor.ts";
export { serveCallbacks } from "./serve.ts";
