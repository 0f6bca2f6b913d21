import { toError } from "@halfsync/errors";
import type { Log } from "@halfsync/host";
import { sleep } from "@halfsync/host/clock";
import type { Redis } from "ioredis";
import { asBuffer } from "../wire/bytes.ts";
import { type ScriptName, SOURCES } from "./scripts.ts";

export type Argument = string | number | Uint8Array;

const RETRY_MS = 100;

/** Appends a list as scripts read it: its length, then each item's arguments. */
export function pushList<T>(args: Argument[], items: readonly T[], each: (item: T) => readonly Argument[]): Argument[] {
  args.push(items.length);
  for (const item of items) for (const arg of each(item)) args.push(arg);
  return args;
}

/** One connection to Redis, which reconnects by itself. A command fails at once while it is down. */
export class Link {
  readonly redis: Redis;
  readonly #prefix: string;
  readonly #log: Log;
  #connectedAt = Infinity;
  #lastComplaint = "";
  #isClosed = false;

  constructor(redis: Redis, prefix: string, log: Log) {
    this.redis = redis;
    this.#prefix = `{${prefix}}:`;
    this.#log = log;
    for (const [name, lua] of SOURCES) redis.defineCommand(name, { numberOfKeys: 1, lua });
    redis.on("ready", () => {
      this.#connectedAt = performance.now();
    });
    // The broker logs outages once, not once for each of its links.
    redis.on("error", () => {});
  }

  get isConnected(): boolean {
    return this.redis.status === "ready";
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

  /** Runs a script. Its strings come back as bytes. */
  script<Reply>(name: ScriptName, args: Argument[]): Promise<Reply> {
    const commands = this.redis as unknown as Record<`${ScriptName}Buffer`, (...args: unknown[]) => Promise<Reply>>;
    const sendable = args.map((arg) => (typeof arg === "object" && !Buffer.isBuffer(arg) ? asBuffer(arg) : arg));
    return commands[`${name}Buffer`](this.#prefix, sendable);
  }

  /** Sends commands with a script behind them, in one write. After a blocking wait, it runs the moment that the wait ends. */
  async scriptAfter<Reply>(commands: () => Promise<unknown>, name: ScriptName, args: Argument[]): Promise<Reply> {
    const { stream } = this.redis;
    stream.cork();
    const both = Promise.all([commands(), this.script<Reply>(name, args)]);
    stream.uncork();
    return (await both)[1];
  }

  /** Tries once. A failure gives `undefined`, after a pause, so that a loop around this does not spin. */
  async attempt<T>(action: () => Promise<T>): Promise<T | undefined> {
    try {
      if (this.isConnected) return await action();
    } catch (thrown) {
      this.#complain(toError(thrown));
    }
    await sleep(RETRY_MS);
    return undefined;
  }

  /** Repeats an action, which must be safe to repeat, until it succeeds, the signal aborts, or the link is closed. */
  async persist<T>(action: () => Promise<T>, signal?: AbortSignal): Promise<T | undefined> {
    while (!this.#isClosed && !signal?.aborted) {
      const outcome = await this.attempt(async () => ({ result: await action() }));
      if (outcome) return outcome.result;
    }
    return undefined;
  }

  close(): void {
    this.#isClosed = true;
    this.redis.disconnect();
  }

  /** Only the message is logged: ioredis attaches the command's arguments, payloads and all, to its errors. */
  #complain({ message }: Error): void {
    if (!this.isConnected || message === this.#lastComplaint) return;
    this.#lastComplaint = message;
    this.#log.warn({ error: message }, "a Redis command failed, and will be tried again");
  }
}
