const PROMISES = {
  order: "1, order",
  kept: "2, nothing queued is lost",
  once: "3, effects happen once",
  completion: "4, one completion for each keyed message",
  disposable: "5, workers are disposable",
  close: "6, every open gets its close",
  bounded: "7, memory is bounded",
  waiting: "8, waiting holds up nobody else",
  fair: "9, nobody can stop the others",
  actor: "10, an actor does one thing at a time, and forgets nothing",
  delivery: "11, every delivery ends in exactly one outcome",
  resume: "12, a client that resumes gets what it missed",
  task: "13, a task's output is neither repeated nor skipped",
  progress: "of progress, nothing stays stuck",
};

const MOST_BREACHES = 20;
const RECENT_FAULTS = 12;
const RECENT_COMPLETIONS = 2000;

/**
 * What clients and the observer have seen, checked as it comes. A connection is forgotten once its client has ended and
 * its close and completions are in, so the memory needed does not grow with the run.
 */
export class Checker {
  totals = {
    frames: 0,
    broadcasts: 0,
    completions: 0,
    connections: 0,
    lostWithGateway: 0,
    longestWaitMs: 0,
    redisPeakMiB: 0,
  };
  faults = {};
  recentFaults = [];
  breaches = [];
  /** What is known of each connection that has not yet been checked in full, by id. */
  records = new Map();
  #areCompletionsSerial;
  /** When the latest completions ran. Those of different jobs may be committed in any order. */
  #spans = [];
  #listeners = new Map();
  #startedAt = performance.now();

  constructor(mode) {
    this.#areCompletionsSerial = mode === "hsha";
  }

  get faultCount() {
    return Object.values(this.faults).reduce((sum, count) => sum + count, 0);
  }

  get seconds() {
    return (performance.now() - this.#startedAt) / 1000;
  }

  /** Connections that are still owed a close or a completion. */
  get unsettled() {
    return [...this.records.values()].filter(({ close, completed }) => !close || completed.size < close.keyed);
  }

  count(total) {
    this.totals[total] = (this.totals[total] ?? 0) + 1;
  }

  noteFault(name) {
    this.faults[name] = (this.faults[name] ?? 0) + 1;
    this.recentFaults = [...this.recentFaults, `${this.seconds.toFixed(1)} s: ${name}`].slice(-RECENT_FAULTS);
  }

  breach(promise, what) {
    if (this.breaches.length === MOST_BREACHES) return;
    this.breaches.push(`${this.seconds.toFixed(1)} s: promise ${PROMISES[promise]}: ${what}`);
  }

  recordOf(id) {
    if (!this.records.has(id)) this.records.set(id, { id, completed: new Set() });
    return this.records.get(id);
  }

  /** Passes `listener` the rest of each line from the observer whose first word is `kind`. */
  listen(kind, listener) {
    this.#listeners.set(kind, listener);
  }

  onObserved(line) {
    const [kind, id, ...rest] = line.split(" ");
    if (this.#listeners.has(kind)) return this.#listeners.get(kind)(line.slice(kind.length + 1));
    if (kind === "open") {
      const record = this.recordOf(id);
      if (record.isOpened) this.breach("once", `${id} was opened twice`);
      record.isOpened = true;
      return;
    }
    const record = this.records.get(id);
    if (!record?.isOpened) return this.breach("once", `"${line}" came twice, or before its open`);
    if (kind === "close") this.#onClose(record, ...rest);
    else this.#onCompletion(record, ...rest);
    this.checkIfComplete(record);
  }

  /** Checks a connection's close against what its client saw, once both are known. */
  checkIfComplete({ id, client, close, completed }) {
    if (!client?.hasEnded || !close || completed.size < close.keyed) return;
    this.records.delete(id);
    this.totals.connections++;
    if (completed.size > close.keyed) this.breach("completion", `${id} has completions for messages it never sent`);
    if (close.frames < client.answered || close.frames > client.sent) {
      this.breach("close", `${id} closed with ${close.frames} frames in its state; ${client.answered} were answered`);
    }
    const reasons = [client.closeReason, ...(client.isExcused ? ["shutdown", "gateway-lost"] : [])];
    if (!reasons.includes(close.reason)) this.breach("close", `${id} closed as ${close.reason}`);
    if (close.reason === "gateway-lost") this.totals.lostWithGateway++;
  }

  #onClose(record, reason, frames, keyed) {
    if (record.close) this.breach("once", `${record.id} was closed twice`);
    record.close = { reason, frames: Number(frames), keyed: Number(keyed) };
  }

  #onCompletion({ id, client, completed }, said, startedAt, endedAt, list) {
    const what = `message ${said} of ${id}`;
    if (completed.has(said)) this.breach("completion", `${what} was completed twice`);
    completed.add(said);
    this.totals.completions++;
    if (this.#areCompletionsSerial && this.#spans.some(([start, end]) => start < +endedAt && +startedAt < end)) {
      this.breach("completion", `the completion of ${what} ran beside another`);
    }
    this.#spans[this.totals.completions % RECENT_COMPLETIONS] = [Number(startedAt), Number(endedAt)];

    const written = list.split(",");
    if (new Set(written).size < written.length) this.breach("completion", `${what} lists a connection twice`);
    for (const member of client?.takeAudience(Number(said)) ?? []) {
      if (written.includes(member.id)) member.expect(id, Number(said));
      else if (member.isStaying) this.breach("completion", `${what} does not list ${member.id} as written`);
    }
  }
}
