import type { TaskSignal } from "@halfsync/broker";
import { taskQueue } from "@halfsync/wire";

/** As the module `tasks/signal` takes them. */
export function signalArguments(signals: TaskSignal[]) {
  return signals.map(({ protocol, id, credit = 0 }) => ({ queue: taskQueue(protocol), id, credit }));
}
