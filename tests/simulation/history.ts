import { crc32 } from "node:zlib";
import { running } from "./world/scheduler.ts";

const MOST = { own: 12, faults: 10 };
/** What leaves something stuck often comes a little after its last sign of life. */
const FAULTS_AFTER_MICROS = 5e6;
/** The id of a gateway or a connection, or the name of an actor. */
const NAME = /\b(?:\d[0-9a-z]{12}(?:-\d+)?|[a-z]+-\d+)\b/g;

/** What has happened in a run, in words: faults, the processes' log lines, and each attempt at a callback. */
export class History {
  /** By connection, the reason that its `onClose` was last called with. */
  closes = new Map();
  /** Hears of each attempt at a callback as it begins, with its message. */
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

  /** Every event, as a line. */
  lines() {
    return this.#events.map(({ micros, who, what, details = {} }) => {
      const fields = Object.keys(details).length > 0 ? ` ${JSON.stringify(details)}` : "";
      return `${(micros / 1e6).toFixed(3)} s: ${who}: ${what}${fields}`;
    });
  }

  /** The last events of the connections, gateways and actors that a breach names, and the faults around that time. */
  concerning(breach) {
    const names = breach.match(NAME) ?? [];
    const lines = this.lines();
    const lastWhere = (count, isChosen) => [...lines.keys().filter(isChosen)].slice(-count);
    const own = lastWhere(MOST.own, (at) => lines[at].match(NAME)?.some((name) => names.includes(name)));
    const until = (this.#events[own.at(-1)]?.micros ?? Infinity) + FAULTS_AFTER_MICROS;
    const faults = lastWhere(MOST.faults, (at) => this.#events[at].who === "fault" && this.#events[at].micros < until);
    return [...own, ...faults].sort((one, other) => one - other).map((at) => lines[at]);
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
    this.onCallback?.(rest[0]);
  }
}
