import type { App } from "@halfsync/app";
import type { Clock } from "@halfsync/host/clock";
import type { Spawn } from "@halfsync/runner";
import { Executor, type Witness } from "@halfsync/runner/callbacks";

/** A "callback thread" on this one, so that a test shares its variables and mocks with the app. */
export function spawnInThread(app: App, clock: Clock, witness: Witness, onActivity: () => void): Spawn {
  // As between real threads, a message never arrives inside the call that sent it.
  const later = (deliver: () => void) => {
    onActivity();
    queueMicrotask(deliver);
  };
  return (cells, listener) => {
    const exit = () => later(() => listener.onExit());
    const executor = new Executor(app, cells, clock, (message) => later(() => listener.onMessage(message)), exit);
    executor.witness = witness;
    void executor.start();
    return { post: (message) => later(() => executor.receive(message)), terminate: exit };
  };
}
