import { Deployment } from "./deployment.ts";
import { until } from "./until.ts";

/**
 * A deployment of a test app that greets each connection with its id, and prints a JSON line, called a note, for each
 * event that a test may wait for. A note shows that a callback ran, whether or not it was committed.
 */
export class AppDriver {
  deployment;
  #app;
  #protocol;

  /** Starts nothing. Clients connect to `protocol`, unless they name another. */
  constructor(app, protocol) {
    this.#app = app;
    this.#protocol = protocol;
  }

  /** Takes the options of `Deployment.start`. */
  async start(options?) {
    this.deployment = await Deployment.start(this.#app, options);
    return this;
  }

  /** As `start`, and stops when the test ends. */
  async startFor(t, options?) {
    await this.start(options);
    t.after(() => this.stop());
    return this;
  }

  stop() {
    return this.deployment.stop();
  }

  /** Connects, and reads the greeting. `gateway` is an index, which wraps around so that it also suits a single process. */
  async client({ protocol = this.#protocol, gateway = 0, ...socketOptions } = {}) {
    const gateways = this.deployment.running("gateway", "start");
    const client = await this.deployment.connect(protocol, gateways[gateway % gateways.length], socketOptions);
    return Object.assign(client, { id: await client.next() });
  }

  /** The notes so far that have all these fields. */
  notes(fields) {
    const wanted = Object.entries(fields);
    return this.deployment.logs.filter((note) => wanted.every(([name, value]) => note[name] === value));
  }

  /** Waits for a note that has all these fields. */
  noted(fields) {
    return until(`the note ${JSON.stringify(fields)}`, () => this.notes(fields)[0]);
  }
}
