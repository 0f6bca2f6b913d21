import { residentBytes } from "../harness/usage.ts";

const SAMPLE_MS = 50;
/** A process that passes this is killed, so that a broken bound does not take the machine with it. */
const CAP_BYTES = 3 * 2 ** 30;

/** Unlike a metric, this works for a process that is frozen or busy. A process that has just ended counts as 0. */
function sizeOf({ pid }) {
  try {
    return residentBytes(pid) || 0;
  } catch {
    return 0;
  }
}

/** Watches how far processes grow from where each was first seen. */
export class MemoryWatch {
  #seen = new Map();
  #timer;

  /** `list` gives the processes to watch, and may give others later. */
  constructor(list) {
    const sample = () => {
      for (const process of list()) this.#sample(process);
    };
    sample();
    this.#timer = setInterval(sample, SAMPLE_MS);
  }

  /** The most that any of these processes has grown, in bytes. */
  growthOf(processes) {
    const records = processes.flatMap((process) => this.#seen.get(process) ?? []);
    return Math.max(0, ...records.map(({ first, highest }) => highest - first));
  }

  stop() {
    clearInterval(this.#timer);
  }

  #sample(process) {
    const bytes = sizeOf(process);
    const { first, highest } = this.#seen.get(process) ?? { first: bytes, highest: bytes };
    this.#seen.set(process, { first, highest: Math.max(highest, bytes) });
    if (bytes > CAP_BYTES) process.signal("SIGKILL");
  }
}
