import { crc32 } from "node:zlib";
import { running } from "./world/scheduler.ts";

const MOST = { faults: 8, concerning: 16 };

/** What has happened in a run, in words: faults, the processes' log lines, and each attempt at a callback. */
export class History {
  /** By connection, the reason that its `onClose` was last called with. */
  closes = new Map();
  /** Hears of each attempt at a callback, as it begins. */
  onCallback;
  #events = [];

  add(who, what, details?) {
    this.#events.push({ micros: running.micros, who, what, details });
    running.note(crc32(what));
  }

  /** The same app, with each call of a callback or a task recorded. `before` may throw in its place. */
  watch(app, before = () => {}) {
    const watched = (protocol, callbacks = {}, isCallback = (name) => /^on[A-Z]/.test(name)) => {
      const wrap =
        (name, callback) =>
        (subject, ...rest) => {
          this.#onCall(protocol, name, subject, rest);
          before();
          return callback(subject, ...rest);
        };
      return Object.fromEntries(
        Object.entries(callbacks).map(([name, value]) => [name, isCallback(name) ? wrap(name, value) : value]),
      );
    };
    const protocols = Object.entries(app.protocols).map(([name, { actor, tasks, ...rest }]) => [
      name,
      {
        ...watched(name, rest),
        ...(actor && { actor: watched(name, actor) }),
        ...(tasks && { tasks: watched(name, tasks, () => true) }),
      },
    ]);
    return { ...watched("", app), protocols: Object.fromEntries(protocols) };
  }

  /** The last faults, and the last events that name a connection, a gateway or an actor which the text names. */
  concerning(text) {
    const ids = text.match(/\b[0-9a-z]{13}(-\d+)?\b|\b[a-z]+-\d+\b/g) ?? [];
    const named = new RegExp(`\\b(${ids.join("|") || "(?!)"})\\b(?!-)`);
    const lines = this.#events.map(({ micros, who, what, details }) => ({
      isFault: who === "fault",
      line: `${(micros / 1e6).toFixed(3).padStart(8)} s  ${who}: ${what}${details ? ` ${JSON.stringify(details)}` : ""}`,
    }));
    const concerning = lines.filter(({ line }) => named.test(line)).slice(-MOST.concerning);
    const until = concerning.length > 0 ? lines.indexOf(concerning.at(-1)) : lines.length;
    const faults = lines.filter(({ isFault }) => isFault);
    const next = faults.filter((fault) => lines.indexOf(fault) < until).length + 2;
    const chosen = new Set([...concerning, ...faults.slice(0, next).slice(-MOST.faults)]);
    return {
      few: lines.filter((each) => chosen.has(each)).map(({ line }) => line),
      all: lines.map(({ line }) => line),
    };
  }

  #onCall(protocol, callback, subject, rest) {
    const { id, attempt } = rest.find((each) => each?.attempt) ?? subject;
    const actor = subject.name ?? subject.actor?.name;
    const input = callback === "onFrame" || callback === "onClose" ? ` ${String(rest[0]).slice(0, 30)}` : "";
    if (callback === "onClose") this.closes.set(subject.id, rest[0]);
    this.add(
      running.loop.name,
      `${protocol} ${callback}${input}, ${id}${actor ? ` of ${actor}` : ""}, attempt ${attempt}`,
    );
    this.onCallback?.(protocol, callback, rest[0]);
  }
}
