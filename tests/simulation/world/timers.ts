import { running } from "./scheduler.ts";

/** What `setTimeout`, `setInterval` and `setImmediate` return in a simulation. It belongs to the loop that made it. */
export class Timer {
  #loop = running.loop;
  #event;
  #micros;
  #fire;

  constructor(micros, isRepeated, callback) {
    this.#micros = micros;
    this.#fire = () => {
      if (isRepeated) this.refresh();
      callback();
    };
    this.refresh();
  }

  refresh() {
    if (this.#event) this.#event.run = undefined;
    if (this.#fire) this.#event = this.#loop.after(this.#micros, this.#fire);
    return this;
  }

  clear() {
    this.#fire = undefined;
    this.refresh();
  }

  ref() {
    return this;
  }

  unref() {
    return this;
  }
}

/** As in Node, a delay that is too short, too long or no number is a millisecond. */
const microsOf = (ms) => 1000 * (ms >= 1 && ms < 2 ** 31 ? Math.trunc(ms) : 1);

export const TIMERS = {
  setTimeout: (callback, ms, ...args) => new Timer(microsOf(ms), false, () => callback(...args)),
  setInterval: (callback, ms, ...args) => new Timer(microsOf(ms), true, () => callback(...args)),
  setImmediate: (callback, ...args) => new Timer(0, false, () => callback(...args)),
  clearTimeout: (timer) => timer?.clear(),
  clearInterval: (timer) => timer?.clear(),
  clearImmediate: (timer) => timer?.clear(),
};

/** `setTimeout` of `node:timers/promises`. */
export function sleep(ms, value, { signal } = {}) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = () => {
      timer.clear();
      reject(signal.reason);
    };
    const timer = TIMERS.setTimeout(() => {
      signal?.removeEventListener("abort", abort);
      resolve(value);
    }, ms);
    signal?.addEventListener("abort", abort);
  });
}
