import { once } from "node:events";
import { connect, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

/** A loopback proxy that stands for the network between a process and Redis, and fails as networks do. */
export class FaultyProxy {
  #server;
  #pairs = new Set();
  #open = Promise.resolve();

  static async start(targetPort) {
    const proxy = new FaultyProxy();
    proxy.#server = createServer({ noDelay: true }, (near) => proxy.#serve(near, targetPort)).listen(0, "127.0.0.1");
    await once(proxy.#server, "listening");
    return proxy;
  }

  get url() {
    return `redis://127.0.0.1:${this.#server.address().port}`;
  }

  /** Resets every connection. */
  cut() {
    for (const pair of this.#take()) destroy(pair);
  }

  /** Today's connections never carry another byte, and are not reset. New ones wait for the returned function. */
  silence() {
    const { promise, resolve } = Promise.withResolvers();
    this.#open = promise;
    for (const { near, far } of this.#take()) {
      near.unpipe().resume();
      far.unpipe().resume();
      near.on("close", () => promise.then(() => far.destroy()));
    }
    return resolve;
  }

  /** Commands arrive and their answers do not. Then the connections are reset. */
  async loseAnswers(ms) {
    const pairs = this.#take();
    for (const { far } of pairs) far.unpipe().resume();
    await sleep(ms);
    for (const pair of pairs) destroy(pair);
  }

  /** Commands are held up, and the sender is reset. They arrive after `delay()`, behind those that it sent again. */
  async straggle(ms, delay) {
    const held = this.#take().map(({ near, far }) => {
      const chunks = [];
      far.unpipe().resume();
      near.unpipe().on("data", (chunk) => chunks.push(chunk));
      near.resume();
      return { near, far, chunks };
    });
    await sleep(ms);
    for (const { near } of held) near.destroy();
    await delay();
    const ends = held.map(({ far, chunks }) => new Promise((resolve) => far.end(Buffer.concat(chunks), resolve)));
    await Promise.all(ends);
  }

  stop() {
    this.#server.close();
    this.cut();
  }

  async #serve(near, port) {
    near.on("error", () => {});
    await this.#open;
    if (near.destroyed) return;
    const far = connect({ port, host: "127.0.0.1", noDelay: true }).on("error", () => {});
    const pair = { near, far };
    this.#pairs.add(pair);
    near.pipe(far).pipe(near);
    for (const socket of [near, far]) socket.on("close", () => this.#pairs.delete(pair) && destroy(pair));
  }

  #take() {
    const pairs = [...this.#pairs];
    this.#pairs.clear();
    return pairs;
  }
}

function destroy({ near, far }) {
  near.destroy();
  far.destroy();
}
