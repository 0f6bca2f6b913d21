import { serveCallbacks } from "@halfsync/runner/callbacks";
import { loadApp } from "./load-app.ts";

await serveCallbacks(loadApp);
