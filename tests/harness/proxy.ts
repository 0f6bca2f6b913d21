import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { type Readable, Transform } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { Bandwidth } from "./bandwidth.ts";

/** The two sockets of one proxied connection: `near` leads to the process, and `far` to Redis. */
type Pair = { near: Socket; far: Socket };

interface Network {
  /** Limits each direction, over all connections together. */
  bytesPerSecond?: number;
  /** How long each answer is held back. One timer in one direction is more exact than half as long in each. */
  roundTripMs?: () => number;
}

/** A loopback proxy that stands for the network between a process and Redis, and fails as networks do. */
export class FaultyProxy {
  /** Where new connections go. */
  targetPort = 0;
  #server = createServer({ noDelay: true });
  #pairs = new Set<Pair>();
  #open = Promise.resolve();
  #isDown = false;
  #limits: { up: Bandwidth; down: Bandwidth } | undefined;
  #roundTripMs: Network["roundTripMs"];

  static async start(targetPort: number, { bytesPerSecond, roundTripMs }: Network = {}): Promise<FaultyProxy> {
    const proxy = new FaultyProxy();
    proxy.targetPort = targetPort;
    proxy.#roundTripMs = roundTripMs;
    if (bytesPerSecond) proxy.#limits = { up: new Bandwidth(bytesPerSecond), down: new Bandwidth(bytesPerSecond) };
    proxy.#server.on("connection", (near) => proxy.#serve(near, proxy.targetPort)).listen(0, "127.0.0.1");
    await once(proxy.#server, "listening");
    return proxy;
  }

  get port(): number {
    return (this.#server.address() as AddressInfo).port;
  }

  get url(): string {
    return `redis://127.0.0.1:${this.port}`;
  }

  /** Resets every connection. */
  cut(): void {
    for (const pair of this.#take()) destroy(pair);
  }

  /** Resets every connection, and each new one for this long. */
  async outage(ms: number): Promise<void> {
    this.#isDown = true;
    this.cut();
    await sleep(ms);
    this.#isDown = false;
  }

  /** The existing connections never carry another byte, and are not reset. New ones wait for the returned function. */
  silence(): () => void {
    const { promise, resolve } = Promise.withResolvers<void>();
    this.#open = promise;
    for (const { near, far } of this.#take()) {
      near.unpipe().resume();
      far.unpipe().resume();
      near.on("close", () => promise.then(() => far.destroy()));
    }
    return resolve;
  }

  /** Commands arrive and their answers do not. Then the connections are reset. */
  async loseAnswers(ms: number): Promise<void> {
    const pairs = this.#take();
    for (const { far } of pairs) far.unpipe().resume();
    await sleep(ms);
    for (const pair of pairs) destroy(pair);
  }

  /** Commands are held up, and the sender is reset. They arrive after `delay()`, behind the copies that the sender has sent again. */
  async straggle(ms: number, delay: () => Promise<unknown>): Promise<void> {
    const held = this.#take().map(({ near, far }) => {
      const chunks: Buffer[] = [];
      far.unpipe().resume();
      near.unpipe().on("data", (chunk: Buffer) => chunks.push(chunk));
      near.resume();
      return { near, far, chunks };
    });
    await sleep(ms);
    for (const { near } of held) near.destroy();
    await delay();
    await Promise.all(held.map(({ far, chunks }) => new Promise<void>((sent) => far.end(Buffer.concat(chunks), sent))));
  }

  stop(): void {
    this.#server.close();
    this.cut();
  }

  async #serve(near: Socket, port: number): Promise<void> {
    near.on("error", () => {});
    await this.#open;
    if (this.#isDown) near.destroy();
    if (near.destroyed) return;
    const far = connect({ port, host: "127.0.0.1", noDelay: true }).on("error", () => {});
    const pair = { near, far };
    this.#pairs.add(pair);
    forward(near, far, this.#limits?.up);
    forward(this.#roundTripMs ? far.pipe(delayed(this.#roundTripMs)) : far, near, this.#limits?.down);
    for (const socket of [near, far]) socket.on("close", () => this.#pairs.delete(pair) && destroy(pair));
  }

  #take(): Pair[] {
    const pairs = [...this.#pairs];
    this.#pairs.clear();
    return pairs;
  }
}

/** Passes each chunk on after its own delay, and in order. */
function delayed(delayMs: () => number): Transform {
  let last: Promise<unknown> = Promise.resolve();
  return new Transform({
    transform(chunk, _encoding, done) {
      last = Promise.all([last, delayMs() && sleep(delayMs())]).then(() => this.push(chunk));
      done();
    },
    flush: (done) => void last.then(() => done()),
  });
}

function forward(from: Readable, to: Socket, limit?: Bandwidth): void {
  if (!limit) return void from.pipe(to);
  const slowed = limit.stream();
  from.pipe(slowed).pipe(to);
  to.on("close", () => slowed.destroy());
}

function destroy({ near, far }: Pair): void {
  near.destroy();
  far.destroy();
}
