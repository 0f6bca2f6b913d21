import { hash } from "node:crypto";
import { Random } from "../../chaos/random.ts";

const { setImmediate: nextRealTurn } = globalThis;
/** Node runs all pending promises between two immediates, and many immediates in one turn of its loop. */
const EVENTS_PER_REAL_TURN = 512;

/** The scheduler of the run that is under way. */
export let running: Scheduler | undefined;

/**
 * One event loop: that of a process, of its callback thread, of Redis, or of all the clients. It runs its events in
 * order, and each takes simulated time, so a loop that is given too much falls behind as a real one does.
 */
export class Loop {
  name;
  stepMicros;
  startedAt = running.micros;
  /** Its time at work so far, in microseconds, like every time in the scheduler. */
  busyMicros = 0;
  busyUntil = 0;
  hasEnded = false;
  /** What the loop has open. Each is called when it ends. */
  onEnd = new Set();
  /** Events that were due while it was busy or frozen. */
  backlog = [];
  #isFrozen = false;

  /** Each event, and each reading of the clock, takes `stepMicros`. */
  constructor(name, stepMicros = 0) {
    this.name = name;
    this.stepMicros = stepMicros;
    running.loops.push(this);
  }

  get isFrozen() {
    return this.#isFrozen;
  }

  set isFrozen(isFrozen) {
    this.#isFrozen = isFrozen;
    if (!isFrozen) running.resume(this);
  }

  /** Returns the event, which is cancelled by clearing its `run`. */
  after(micros, run) {
    return running.add(this, running.micros + micros, run);
  }

  /** None of its code runs again. */
  end() {
    this.hasEnded = true;
    for (const close of this.onEnd) close();
    this.onEnd.clear();
  }
}

/**
 * Runs every loop of a simulation in this one thread, on a clock that jumps to the next event. All that an event sets
 * going through promises runs before the next one, so whatever code runs belongs to the current `loop`.
 */
export class Scheduler {
  loops = [];
  loop;
  /** By port: whatever accepts connections there. */
  listeners = new Map();
  /** The time on the current loop, which is ahead of the others by what its event has taken so far. */
  micros = 0;
  /** Stands in for every source of chance. */
  random;
  /** The time and the checksum of all that has crossed the network or been logged. */
  #notes = [];
  #eventAt = 0;
  #added = 0;
  /** A binary heap, by time and then by the order of adding. */
  #events = [];
  #outcome = Promise.withResolvers();
  /** Set once the run is to end, which it does when the current event's promises have run. */
  #end;

  constructor(seed) {
    this.random = new Random(seed, "scheduler");
  }

  /** Runs until `main` has settled, or `stop` or `fail` is called. All that is left is dropped. */
  run(main) {
    running = this;
    this.loop = new Loop("clients");
    this.loop.after(0, () =>
      main().then(
        () => this.stop(),
        (error) => this.fail(error),
      ),
    );
    nextRealTurn(() => this.#queueTurn());
    return this.#outcome.promise;
  }

  stop() {
    this.#end ??= this.#outcome.resolve;
  }

  fail(error) {
    this.#end ??= () => this.#outcome.reject(error);
  }

  /** The current loop's time at work, with its current event's. */
  get busyMicros() {
    return this.loop.busyMicros + this.micros - this.#eventAt;
  }

  /** A hash of all that has happened. */
  get digest() {
    return hash("sha256", Float64Array.from(this.#notes));
  }

  note(checksum) {
    this.#notes.push(this.micros, checksum);
  }

  /** Looks at a process's state from outside, by that process's own clock. */
  as(loop, look) {
    const [own, micros] = [this.loop, this.micros];
    this.loop = loop;
    const seen = look();
    [this.loop, this.micros] = [own, micros];
    return seen;
  }

  /** Reads the clock. That takes time, or a loop that waits for the clock would never end. */
  read() {
    this.micros += this.loop.stepMicros;
    return this.micros;
  }

  add(loop, at, run) {
    const event = { at, order: this.#added++, loop, run };
    const events = this.#events;
    let index = events.length;
    for (let parent = (index - 1) >> 1; index > 0 && isBefore(event, events[parent]); parent = (index - 1) >> 1) {
      events[index] = events[parent];
      index = parent;
    }
    events[index] = event;
    return event;
  }

  /** Has a loop go on with its backlog as soon as it is free. */
  resume(loop) {
    if (loop.backlog.length > 0) this.add(loop, Math.max(loop.busyUntil, this.#eventAt), NEXT_OF_BACKLOG);
  }

  #queueTurn() {
    if (running !== this) return;
    for (let left = EVENTS_PER_REAL_TURN; left > 0; left--) nextRealTurn(this.#step);
    nextRealTurn(() => this.#queueTurn());
  }

  #step = () => {
    if (running !== this) return;
    this.loop.busyMicros = this.busyMicros;
    this.loop.busyUntil = this.micros;
    this.resume(this.loop);
    const event = this.#end ? undefined : this.#nextEvent();
    if (!event) {
      this.fail(new Error("Nothing is left to happen, and the run has not ended."));
      for (const loop of this.loops) loop.end();
      running = undefined;
      return this.#end();
    }
    this.loop = event.loop;
    this.micros = this.#eventAt + event.loop.stepMicros;
    try {
      event.run();
    } catch (error) {
      this.fail(error);
    }
  };

  #nextEvent() {
    while (this.#events.length > 0) {
      const event = this.#removeFirst();
      const { loop } = event;
      if (!event.run || loop.hasEnded) continue;
      this.#eventAt = event.at;
      const isFree = !loop.isFrozen && loop.busyUntil <= event.at;
      if (event.run === NEXT_OF_BACKLOG) {
        while (isFree && loop.backlog.length > 0) {
          const next = loop.backlog.shift();
          if (next.run) return next;
        }
      } else if (isFree && loop.backlog.length === 0) return event;
      else if (loop.backlog.push(event) === 1) this.resume(loop);
    }
  }

  #removeFirst() {
    const events = this.#events;
    const [first, last] = [events[0], events.pop()];
    let index = 0;
    for (let child = 1; child < events.length; index = child, child = 2 * index + 1) {
      if (child + 1 < events.length && isBefore(events[child + 1], events[child])) child++;
      if (!isBefore(events[child], last)) break;
      events[index] = events[child];
    }
    if (events.length > 0) events[index] = last;
    return first;
  }
}

const NEXT_OF_BACKLOG = Symbol("the next event of the loop's backlog");

const isBefore = (one, other) => one.at < other.at || (one.at === other.at && one.order < other.order);
