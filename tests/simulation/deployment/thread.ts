import { systemClock } from "@halfsync/host/clock";
import { Executor } from "@halfsync/runner/executor";
import { Loop, running } from "../world/scheduler.ts";

const START_MICROS = 50_000;
const MESSAGE_MICROS = 30;

/** A callback thread: a real `Executor` on a loop of its own, which can be ended at any moment. */
export class SimulatedThread {
  loop;
  #supervisor = running.loop;
  #listener;
  #executor;
  #onWork;

  /** It is made on the supervisor's loop, with the arguments of a `Spawn`. `onWork` hears of each job and each commit. */
  constructor(app, cells, listener, onWork) {
    const supervisor = this.#supervisor;
    this.#listener = listener;
    this.#onWork = onWork;
    this.loop = new Loop(supervisor.name, supervisor.stepMicros);
    supervisor.onEnd.add(() => this.loop.end());
    const post = (message) => {
      if (this.loop.hasEnded) return;
      supervisor.after(MESSAGE_MICROS, () => listener.onMessage(message));
      if (message.commits?.length > 0) onWork();
    };
    const exit = () => this.terminate();
    this.loop.after(START_MICROS, () => {
      this.#executor = new Executor({
        app,
        cells,
        clock: systemClock,
        post,
        exit,
        crash: (error) => running.fail(error),
      });
      void this.#executor.start();
    });
  }

  post(message) {
    this.loop.after(MESSAGE_MICROS, () => this.#executor.receive(message));
    if (message.type === "job") this.#onWork();
  }

  terminate() {
    if (this.loop.hasEnded) return;
    this.loop.end();
    const lastMessageIn = Math.max(0, this.loop.busyUntil - running.micros) + MESSAGE_MICROS;
    this.#supervisor.after(lastMessageIn, () => this.#listener.onExit());
  }
}
