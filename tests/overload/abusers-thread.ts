// The abusive clients have a thread to themselves, so that they delay nothing that is being timed.
import { parentPort, workerData } from "node:worker_threads";
import { AbuserGroup } from "./abuser-group.ts";

const REPORT_MS = 50;

const group = new AbuserGroup(workerData.port, workerData.clients);
await group.connected;
setInterval(() => parentPort.postMessage(group.tally), REPORT_MS);

parentPort.on("message", (command) => {
  if (command === "start") return group.start();
  group.leave();
  process.exit();
});
