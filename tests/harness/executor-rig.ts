import assert from "node:assert/strict";
import { setImmediate as nextTurn } from "node:timers/promises";
import { lines } from "@halfsync/codecs";
import { Buckets } from "@halfsync/host/buckets";
import { Executor } from "@halfsync/runner/executor";
import {
  decodeEntry,
  eachParkedEvent,
  encodeBatch,
  encodeSession,
  inputQueue,
  LEVEL,
  newSession,
} from "@halfsync/wire";
import { Probe } from "../../packages/runner/src/probe.ts";
import { frameSegment } from "./segments.ts";
import { SettableClock } from "./settable-clock.ts";

const SESSION = encodeSession({ ...newSession("tcp", { address: "127.0.0.1", port: 1 }), phase: "open" });

/** A job with a run for each of the connections g-1, g-2 and so on. A run is a list of segments, or of lines. */
export function jobOf(...runs) {
  const segmentsOf = (run) => (run[0].kind ? run : [frameSegment(run.map((line) => `${line}\n`))]);
  const stored = runs.map((run, at) => ({ connection: at + 1, first: 0, session: SESSION, segments: segmentsOf(run) }));
  return {
    queue: inputQueue("main"),
    payload: encodeBatch({ gateway: "g", number: 1, protocol: "main", runs: stored }),
    progress: [],
    stalls: 0,
    suspects: [],
    notes: {},
    isReplay: false,
    isBacklog: false,
    level: LEVEL,
    clockOffsetMs: 0,
    delayedMs: 0,
  };
}

/** A batch's commit has one home, and one entry for it. */
export const entryOf = ({ homes: [home] }) => home.entries[0];

/** The job as the broker would hand it out again, after this commit has deferred it and the delay has passed. */
export function deferred(job, { deferral, progress }, delayedMs = deferral.delayMs) {
  return { ...job, payload: deferral.payload ?? job.payload, progress, delayedMs };
}

/** A real executor on this thread, for one protocol of lines. The test plays the supervisor. */
export class ExecutorRig {
  clock = new SettableClock();
  messages = [];
  commits = [];
  crashes = [];
  /** The event that is on record as holding the thread. */
  suspect;
  /** While this is set, commits are not confirmed. */
  isBrokerSlow = false;
  /** Messages that have come for the thread, and that its loop has not delivered. */
  undelivered = [];
  executor;
  #probe = new Probe();
  #unconfirmed = [];
  #lastJob = 0;

  constructor(t, protocol, observer, app = {}) {
    const [callbackTime, queueWait, loopLag] = Array.from({ length: 3 }, () => new Buckets().cells);
    this.executor = new Executor({
      app: { ...app, protocols: { main: { codec: lines(), ...protocol } } },
      cells: { probe: this.#probe.cells, callbackTime, queueWait, loopLag },
      clock: this.clock,
      post: (message) => this.#onMessage(message),
      takeMessage: () => this.undelivered.shift(),
      exit() {},
      crash: (error) => this.crashes.push(error),
      observer,
    });
    t.after(() => this.executor.receive({ type: "stop" }));
  }

  /** Every run's report, in the order of the commits. */
  get reports() {
    return this.commits.flatMap((commit) => decodeEntry(entryOf(commit)).runs);
  }

  /** Each parked event's id, error code and payload. */
  get parked() {
    return this.commits
      .flatMap(({ parked }) => parked.flatMap(({ events }) => events))
      .flatMap(({ summary, payload }) => [...eachParkedEvent({ summary: JSON.parse(summary), payload })])
      .map(({ summary, payload }) => [summary.id, summary.error.code, payload.toString()]);
  }

  /** The lines that were committed for this connection. */
  repliesTo(connection) {
    const effects = this.reports.filter((run) => run.connection === connection).flatMap((run) => run.effects);
    const written = effects.filter(({ op }) => op === "write").map(({ messages }) => messages.bytes);
    return written.join("").split("\r\n").slice(0, -1);
  }

  /** Hands over a job, and returns the last commit once the executor can do no more. */
  async run(data, usage) {
    this.executor.receive({ type: "job", job: ++this.#lastJob, data, usage });
    await this.settle();
    return this.commits.at(-1);
  }

  async advance(ms) {
    this.clock.advance(ms);
    await this.settle();
  }

  /** Waits until the executor is idle. While it has work, it posts a message in each turn of the event loop. */
  async settle() {
    for (let seen = -1, rounds = 0; seen < this.messages.length; rounds++) {
      assert.ok(rounds < 10_000, "the executor never comes to rest");
      seen = this.messages.length;
      if (!this.isBrokerSlow)
        for (const job of this.#unconfirmed.splice(0)) this.executor.receive({ type: "committed", job });
      await nextTurn();
      await nextTurn();
    }
  }

  #onMessage(message) {
    this.messages.push(message);
    if (message.type === "suspect") {
      this.suspect = message.event;
      this.#probe.recorded();
    }
    for (const { job, commit } of message.commits ?? []) {
      this.commits.push(commit);
      this.#unconfirmed.push(job);
    }
  }
}
