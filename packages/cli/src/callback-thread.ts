import { getEnvironmentData } from "node:worker_threads";
import { serveCallbacks } from "@halfsync/runner/callbacks";
import { loadApp } from "./load-app.ts";
import { loadWatched, WATCH } from "./watch/sighting.ts";

await serveCallbacks(getEnvironmentData(WATCH) ? loadWatched : loadApp);
