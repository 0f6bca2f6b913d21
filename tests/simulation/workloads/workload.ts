import { setTimeout as sleep } from "node:timers/promises";
import { RedisBroker } from "@halfsync/broker-redis";
import { EXCUSES } from "../../chaos/actors/outsider.ts";
import { Random } from "../../chaos/random.ts";
import { SILENT_LOG } from "../../harness/silent-log.ts";
import { Client } from "./client.ts";

const LOOK_MS = 250;

/**
 * Traffic of one protocol, in the form that the chaos run's `run` takes. It is written as rounds that wait for what they
 * are promised. Whatever still waits a minute after the last fault is a breach.
 */
export class Workload {
  checker;
  history;
  plan;
  /** A `connect(app)` client, whose link to Redis has faults too. */
  outside;
  #cluster;
  #protocol;
  #broker;
  #isBusy = true;
  #rounds = 0;
  #waits = new Set();
  #connections = [];

  constructor(protocol, cluster, checker, { plan, history }) {
    Object.assign(this, { checker, history, plan, outside: cluster.connectOutside(protocol) });
    this.#cluster = cluster;
    this.#protocol = protocol;
  }

  /** Each wait as its promise, its description and its start. */
  get waits() {
    return [...this.#waits].map(({ promise, what, since }) => [promise, what(), since]);
  }

  get owed() {
    if (this.#waits.size > 0) return this.waits;
    if (this.#rounds > 0) return [["progress", `a round of ${this.#protocol} has not ended`]];
    return this.unclosed.map((id) => ["progress", `${id} never got its close`]);
  }

  /** The ids of the connections that are owed a close. After a loss of writes, nobody knows those of a dead gateway. */
  get unclosed() {
    const isKnown = ({ process, gateway }) =>
      !this.plan.losesWrites || (!process.hasExited && process.gateway === gateway);
    const ids = this.#connections.filter(isKnown).map(({ client }) => !client.mayLackClose && client.id);
    return ids.filter((id) => id && !this.history.closes.has(id));
  }

  stop() {
    this.#isBusy = false;
  }

  /** The simulation drops whatever is left. */
  abort() {}

  async cleanUp() {
    // An actor is listed only once it has handled its first post.
    await sleep(LOOK_MS);
    const names = await this.call("the list of actors", () => this.outside.actors());
    await Promise.all(
      names.map((actor) => this.call(`the deletion of ${actor}`, () => this.outside.to({ actor }).delete())),
    );
  }

  /** Runs rounds one after another, with pauses of up to `pauseMs`. The last one begins after the last fault. */
  async repeat(name, pauseMs, round) {
    const random = new Random(this.plan.seed, `${this.#protocol} ${name}`);
    this.#rounds++;
    for (let isLast = false; !isLast; ) {
      for (let left = random.between(0, pauseMs); left > 0 && this.#isBusy; left -= 1000)
        await sleep(Math.min(left, 1000));
      isLast = !this.#isBusy;
      await round(random, isLast);
    }
    this.#rounds--;
  }

  /** Resolves once the condition holds. `what` describes what is wrong until then. */
  async expect(promise, what, condition) {
    const wait = { promise, what, since: performance.now(), wake: () => {} };
    this.#waits.add(wait);
    while (!condition()) {
      await new Promise((resolve) => {
        const timer = setTimeout(resolve, LOOK_MS);
        wait.wake = () => resolve(clearTimeout(timer));
      });
    }
    this.#waits.delete(wait);
  }

  /** As `expect`, for so many messages to a client, unless its connection ends first. */
  expectMessages(client, verb, count = 1, promise = "progress") {
    const what = () => `${client.id ?? "a new connection"} has had ${client.got(verb).length} of ${count} "${verb}"`;
    return this.expect(promise, what, () => client.hasEnded || client.got(verb).length >= count);
  }

  /** Repeats a call from outside for as long as it fails in a way that faults excuse, and returns its result. */
  async call(what, action) {
    let [outcome, failure] = [undefined, "has not returned"];
    const attempt = () =>
      action().then(
        (result) => {
          outcome = { result };
          this.#wake();
        },
        (error) => {
          failure = `fails with ${error.code}`;
          if (!EXCUSES.includes(error.code)) this.checker.breach("progress", `${what} failed: ${error.message}`);
          setTimeout(attempt, 4 * LOOK_MS);
        },
      );
    void attempt();
    await this.expect(
      "progress",
      () => `${what} ${failure}`,
      () => outcome,
    );
    return outcome.result;
  }

  /** A broker of its own, such as a command has, on the same link as `outside`. */
  openBroker() {
    const { outsideSlot, deployment } = this.#cluster;
    return new RedisBroker(outsideSlot.proxy.url, deployment.env.HALFSYNC_PREFIX, SILENT_LOG);
  }

  get broker() {
    this.#broker ??= this.openBroker();
    return this.#broker;
  }

  /** Runs a command on the store of parked events. */
  withParked(action) {
    const { broker } = this;
    return this.call("a command on parked events", () => broker.retryUntilDeadline(() => action(broker.parked)));
  }

  /** The protocol's parked events that have these fields. */
  async listParked(fields = {}) {
    const wanted = Object.entries({ protocol: this.#protocol, ...fields });
    const all = await this.withParked((parked) => parked.list());
    return all.filter((each) => wanted.every(([name, value]) => each[name] === value));
  }

  async dropParked() {
    const events = await this.listParked();
    await this.withParked((parked) => parked.drop(events));
  }

  /** Connects to a gateway that no fault has disrupted. */
  async connect(random, listeners = {}) {
    let gateway = random.pick(this.#cluster.slots.gateway);
    for (; gateway.isDisrupted; gateway = random.pick(this.#cluster.slots.gateway)) await sleep(LOOK_MS);
    const { process } = gateway;
    const client = new Client(process, this.#protocol, listeners, () => {
      if (client.hasEnded && gateway.clients.delete(client)) void this.#checkEnd(client, process);
      this.#wake();
    });
    gateway.clients.add(client);
    this.#connections.push({ client, process, gateway: process.gateway });
    return client;
  }

  /** Only a newer login may close a connection that has given no cause. */
  async #checkEnd({ id, hasLeft, isExcused, mayBeClosed, hasPausedAtLimit }, { gateway }) {
    if (hasLeft || isExcused || mayBeClosed) return;
    // If the gateway ends before it has queued this close, `onClose` gets another reason.
    if (gateway.connections.values().some((each) => each.id === id && each.reason === "replaced")) return;
    const { closes } = this.history;
    if (id) {
      await this.expect(
        "disposable",
        () => `${id} was dropped, and never got its close`,
        () => closes.has(id),
      );
    }
    if (closes.get(id) !== "replaced" && !(closes.get(id) === "slow" && hasPausedAtLimit))
      this.checker.breach("disposable", id ? `${id} was dropped as ${closes.get(id)}` : "a new client was dropped");
  }

  #wake() {
    for (const wait of this.#waits) wait.wake();
  }
}
