import { Expectations } from "./expectations.ts";

const TOTALS = { attach: "attaches", message: "posts", timer: "timers" };

/** The committed steps of one actor, checked as they come. */
class StepChecker {
  expectations;
  /** The attached connections, by id: the login of each, and how many of its frames have run. */
  members = new Map();
  #last = { number: 0, endedAt: 0 };
  #actorChecker;
  #checker;
  #breach;

  constructor(name, actorChecker, checker) {
    this.#actorChecker = actorChecker;
    this.#checker = checker;
    this.#breach = (promise, what) => checker.breach(promise, `${name} ${what}`);
    this.expectations = new Expectations(this.#breach);
  }

  onStep(step) {
    const { number, startedAt, cause, connections } = step;
    const last = this.#last;
    this.#last = step;
    if (step.isFailing) this.#breach("actor", `committed step ${number}, which failed`);
    if (number <= last.number) this.#breach("actor", `lost an update: step ${number} came after ${last.number}`);
    if (number > last.number + 1) this.#breach("actor", `lost the effects of the steps before ${number}`);
    if (startedAt < last.endedAt) this.#breach("actor", `began step ${number} before step ${last.number} had ended`);
    this.#onCause(step, ...cause);
    if (connections.length !== this.members.size || !connections.every((id) => this.members.has(id))) {
      this.#breach("actor", `listed [${connections}] in step ${number}, not [${[...this.members.keys()]}]`);
    }
    this.#onCommand(step, ...step.command);
  }

  #onCause({ startedAt }, kind, id, ...rest) {
    if (kind === "attach") this.#onAttach(id, ...rest);
    if (kind === "frame") this.#onFrame(id, ...rest);
    if (kind === "close" && !this.members.delete(id)) this.#breach("close", `closed ${id} twice, or before its attach`);
    if (kind === "message") this.expectations.onPost(id);
    if (kind === "timer") this.expectations.onTimer(id, startedAt);
    if (kind === "settled") this.expectations.onSettled(id, ...rest, startedAt);
    if (kind === "settled" || rest[0] === "replaced") this.#checker.count(rest[0]);
    else if (kind in TOTALS) this.#checker.count(TOTALS[kind]);
  }

  #onAttach(id, login) {
    if (this.members.has(id)) this.#breach("actor", `attached ${id} twice`);
    for (const [other, member] of login.isExclusive ? this.members : []) {
      if (member.login.sequence < login.sequence)
        this.#breach("actor", `attached ${id} before the older ${other} had closed`);
    }
    this.members.set(id, { login, frames: 0 });
  }

  #onFrame(id, number) {
    const member = this.members.get(id);
    if (!member) return this.#breach("actor", `ran a frame of ${id}, which is not attached`);
    if (number !== member.frames + 1) this.#breach("actor", `ran frame ${number} of ${id} after ${member.frames}`);
    member.frames = number;
  }

  #onCommand({ name, number, startedAt, cause: [kind, connection] }, verb, first, second) {
    const id = `${name}.${number}`;
    // The posts of an exclusive connection have its actor as their source.
    const source = kind === "frame" && !this.members.get(connection)?.login.isExclusive ? connection : name;
    const target = () => this.#actorChecker.expectationsOf(first);
    if (verb === "post") target().expectPost(id, source);
    if (verb === "deliver") target().expectDelivery(id, source, startedAt, second);
    if (verb === "cancel") target().onCancel(second);
    if (verb === "keep") this.expectations.expectDelivery(id, "itself", startedAt, first);
    if (verb === "ack") this.expectations.onAck(first);
    if (verb === "set") this.expectations.timers.set(first, { setAt: startedAt, ms: second });
    if (verb === "clear") this.expectations.timers.delete(first);
    if (verb === "reset") this.expectations.onDeleted();
  }
}

/** Checks the steps that the observer receives from every actor. It keeps only what is still owed, so it does not grow with the run. */
export class ActorChecker {
  #stepCheckers = new Map();
  #checker;

  constructor(checker) {
    this.#checker = checker;
    checker.totals.steps = 0;
    checker.listen("step", (json) => {
      const step = JSON.parse(json);
      checker.totals.steps++;
      this.#stepCheckerOf(step.name).onStep(step);
    });
  }

  /** The posts, timers and outcomes that have yet to come, each as a promise's key and a description. */
  get owed() {
    return [...this.#stepCheckers].flatMap(([name, { expectations }]) =>
      expectations.owed.map(([promise, what]) => [promise, `${name} ${what}`]),
    );
  }

  get unclosed() {
    return [...this.#stepCheckers.values()].flatMap(({ members }) => [...members.keys()]);
  }

  expectationsOf(name) {
    return this.#stepCheckerOf(name).expectations;
  }

  #stepCheckerOf(name) {
    if (!this.#stepCheckers.has(name)) this.#stepCheckers.set(name, new StepChecker(name, this, this.#checker));
    return this.#stepCheckers.get(name);
  }
}
