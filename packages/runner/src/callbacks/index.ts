export { Executor } from "./executor.ts";
export { serveCallbacks } from "./serve.ts";
