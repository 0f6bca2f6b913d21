import { setMaxListeners } from "node:events";
import { toError } from "@halfsync/errors";
import type { Log } from "@halfsync/host";
import { sleep } from "@halfsync/host/clock";
import type { Redis } from "ioredis";
import { type FollowPrimary, OutputGate } from "../replication/gate.ts";
import { type Argument, BytesCommand } from "./command.ts";
import { type Script, type ScriptCall, type ScriptName, SOURCES } from "./scripts.ts";

/** When to stop retrying. By default, only when the connection is closed. */
export interface RetryOptions {
  forMs?: number;
  signal?: AbortSignal;
  /** Hears of each failure, in place of the log. It may throw, which ends the retries. */
  onError?(error: Error): void;
}

const RETRY_MS = 100;
const LARGE_UPLOAD_BYTES = 2 ** 12;
const ONCE: RetryOptions = { forMs: 0 };

function newController(): AbortController {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  return controller;
}

/** One connection to Redis, which reconnects by itself. A command fails at once while it is down. */
export class RedisConnection {
  readonly client: Redis;
  /** Whatever leaves the deployment on the strength of this connection's answers goes through it. */
  readonly gate: OutputGate;
  /** Counts the sockets that it has had. */
  connects = 0;
  /** The size of the large commands that are not yet answered. */
  uploadingBytes = 0;
  /** Hears of each failure that `retry` meets. */
  onFailure: ((error: Error) => void) | undefined;
  readonly #prefix: string;
  readonly #log: Log;
  /** The scripts whose source has gone over this socket. */
  readonly #sentScripts = new Set<ScriptName>();
  #connectedAt = Infinity;
  #lastFailure = "";
  #isClosed = false;
  /** Aborts when the connection is next ready, which ends the pauses between retries. */
  #nextConnect = newController();

  constructor(client: Redis, prefix: string, log: Log, followPrimary?: FollowPrimary) {
    this.client = client;
    this.gate = new OutputGate(this, log, followPrimary);
    this.#prefix = `{${prefix}}:`;
    this.#log = log;
    client.on("ready", () => {
      this.connects++;
      this.#connectedAt = performance.now();
      this.#sentScripts.clear();
      this.#nextConnect.abort();
      this.#nextConnect = newController();
    });
    // The broker logs outages once, not once for each of its connections.
    client.on("error", () => {});
  }

  get isConnected(): boolean {
    return this.client.status === "ready";
  }

  /** For how long it has been up without a break. */
  get connectedMs(): number {
    return this.isConnected ? performance.now() - this.#connectedAt : 0;
  }

  get isClosed(): boolean {
    return this.#isClosed;
  }

  key(...parts: string[]): string {
    return this.#prefix + parts.join(":");
  }

  /** Sends a command. Its strings come back as bytes. */
  send<Reply>(name: string, args: Argument[]): Promise<Reply> {
    const command = new BytesCommand(name, args);
    let bytes = 0;
    for (const arg of args) if (typeof arg !== "number") bytes += arg.length;
    if (bytes < LARGE_UPLOAD_BYTES) return this.client.sendCommand(command) as Promise<Reply>;
    // Its size is noted until it is answered, so that a slow upload is not taken for a dead connection.
    this.uploadingBytes += bytes;
    return this.inOneWrite(() => this.client.sendCommand(command) as Promise<Reply>).finally(() => {
      this.uploadingBytes -= bytes;
    });
  }

  /** Runs a script. Its first call on a socket sends its source. */
  script<Reply>(...[name, args]: ScriptCall): Promise<Reply> {
    const { lua, sha, parameters } = SOURCES.get(name) as Script;
    const words: Argument[] = [sha, "1", this.#prefix];
    parameters.write(args, words);
    const withSource = () => this.send<Reply>("eval", words.with(0, lua));
    if (!this.hasSent(name)) {
      this.#sentScripts.add(name);
      return withSource();
    }
    return this.send<Reply>("evalsha", words).catch((error: Error) =>
      error.message.startsWith("NOSCRIPT") ? withSource() : Promise.reject(error),
    );
  }

  hasSent(name: ScriptName): boolean {
    return this.#sentScripts.has(name);
  }

  /** Sends commands with a script behind them, in one write. After a blocking wait, it runs the moment that the wait ends. */
  async scriptAfter<Reply>(commands: () => Promise<unknown>, ...call: ScriptCall): Promise<Reply> {
    return (await this.inOneWrite(() => Promise.all([commands(), this.script<Reply>(...call)])))[1];
  }

  /** What `sending` sends before it first awaits goes in one write. */
  inOneWrite<T>(sending: () => T): T {
    const { stream } = this.client;
    stream?.cork();
    const sent = sending();
    stream?.uncork();
    return sent;
  }

  /** What is sent from now until no promise is left to resume goes in one write. */
  gatherWrites(): void {
    const { stream } = this.client;
    stream.cork();
    queueMicrotask(() => process.nextTick(() => stream.uncork()));
  }

  /**
   * Repeats an action, which must be safe to repeat, until it succeeds. Gives `undefined` if the options end it first,
   * or the connection is closed. Every failure is followed by a pause, so that a loop around this does not spin.
   */
  async retry<T>(action: () => Promise<T>, options: RetryOptions = {}): Promise<T | undefined> {
    const { forMs = Infinity, signal, onError } = options;
    const deadline = performance.now() + forMs;
    for (let isLast = false; !isLast; isLast ||= this.#isClosed || signal?.aborted === true) {
      // The last try begins after the deadline, so that a blocked event loop cannot use up the time without one.
      isLast = performance.now() >= deadline;
      try {
        if (this.isConnected) return await action();
      } catch (thrown) {
        this.onFailure?.(toError(thrown));
        if (onError) onError(toError(thrown));
        else this.#logFailure(toError(thrown));
      }
      await sleep(RETRY_MS, this.#nextConnect.signal);
    }
    return undefined;
  }

  /** As `retry`, with a single try. */
  tryOnce<T>(action: () => Promise<T>): Promise<T | undefined> {
    return this.retry(action, ONCE);
  }

  /** Drops the socket, so that it looks for the primary again. */
  reset(why: string): void {
    if (this.isConnected) this.client.stream.destroy(new Error(why));
  }

  close(): void {
    this.#isClosed = true;
    this.client.disconnect();
  }

  /** Only the message is logged: ioredis attaches the command's arguments, payloads and all, to its errors. */
  #logFailure({ message }: Error): void {
    if (!this.isConnected || message === this.#lastFailure) return;
    this.#lastFailure = message;
    this.#log.warn({ error: message }, "a Redis command failed, and will be tried again");
  }
}
