import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import type { App } from "@halfsync/app";
import { toError } from "@halfsync/errors";
import { systemClock } from "@halfsync/host/clock";
import type { FromCallbacks, SharedCells } from "../messages.ts";
import { Executor } from "./executor.ts";
import { forLog } from "./failure.ts";

/** The whole life of a callback thread. */
export async function serveCallbacks(load: (path: string) => Promise<App>): Promise<void> {
  const port = parentPort as MessagePort;
  const { cells, appPath } = workerData as { cells: SharedCells; appPath: string };
  const post = (message: FromCallbacks) => port.postMessage(message);

  // A rejection that nobody awaits comes here too. It belongs to no attempt, so no frame is failed for it.
  process.on("uncaughtException", (error) => {
    post({ type: "log", level: "error", fields: forLog(toError(error)), message: "an error escaped the callbacks" });
  });

  try {
    const executor = new Executor(await load(appPath), cells, systemClock, post, () => process.exit());
    port.on("message", (message) => executor.receive(message));
    await executor.start();
  } catch (error) {
    post({ type: "failed", message: toError(error).message });
  }
}
