import { hash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { listen } from "../world/network.ts";
import { Loop, running } from "../world/scheduler.ts";
import { BLOCKING, BlockedClients } from "./blocking.ts";
import { Database } from "./database.ts";
import { Replicas } from "./replicas.ts";
import { bulk, scan } from "./resp.ts";

const COMMAND_MICROS = 30;
const DOWNTIME_MS = [100, 3500];
/** The memory is measured again once it could have grown by this part of `maxmemory`, or after this long. */
const MEASURE = { part: 1 / 64, micros: 1_000_000 };
const NEAR = { latencyMicros: 50, bytesPerMicro: 1000, bufferBytes: Infinity };

/** By SHA-1, every script that any simulated Redis has been sent. */
const sources = new Map();

/**
 * A Redis as its clients see it. Each command runs in the real one, and only what would differ from run to run is
 * modelled: connections, blocking, the cache of scripts, replicas, and `INFO`. It can be used in place of a `RedisServer`.
 */
export class SimulatedRedis {
  database;
  replicas;
  maxmemory;
  directory;
  /** The names of all the scripts that have run, as SHA-1. */
  scriptsRun = new Set();
  /** Hears of each command that has changed a queue or a stream. */
  onWork;
  loop;
  child = { signal: (name) => Object.assign(this.loop, { isFrozen: name === "SIGSTOP" }) };
  #port = listen(
    () => this.loop,
    NEAR,
    (endpoint) => this.accept(endpoint),
  ).port;
  #scripts;
  #blocked;
  #memory = { used: 0, peak: 0, measuredAt: -Infinity, bytesSince: 0 };

  constructor(real, maxmemory, replicas) {
    this.replicas = new Replicas(replicas);
    this.database = new Database(real);
    this.maxmemory = maxmemory;
    this.directory = real.directory;
    this.#start();
  }

  get url() {
    return `redis://127.0.0.1:${this.#port}`;
  }

  /** It loses nothing, unless `meanwhile` does something to its data. */
  async restart({ meanwhile = () => {}, downtimeMs = running.random.between(...DOWNTIME_MS) } = {}) {
    this.loop.end();
    meanwhile();
    await sleep(downtimeMs);
    this.#start();
  }

  stop() {}

  accept(endpoint) {
    const client = { endpoint, input: [], isBlocked: false, offset: 0 };
    endpoint.handler = {
      onData: (bytes) => {
        client.input.push(bytes);
        this.#serve(client);
      },
      onEnd: () => endpoint.close(),
      onReset() {},
    };
  }

  #start() {
    this.loop = new Loop("redis", COMMAND_MICROS);
    this.replicas.beginHistory();
    this.#scripts = new Set();
    this.#blocked = new BlockedClients(this.database);
    this.#memory.measuredAt = -Infinity;
  }

  #serve(client) {
    const { input } = client;
    while (input.length > 0 && !client.isBlocked && input.at(-1).at(-1) === 10) {
      const bytes = input.length === 1 ? input.pop() : Buffer.concat(input.splice(0));
      const words = [];
      const end = scan(bytes, 0, words);
      if (end < bytes.length) input.push(bytes.subarray(Math.max(0, end)));
      if (end < 0) return;
      this.#memory.bytesSince += end;
      this.#execute(client, words, bytes.subarray(0, end));
    }
  }

  #execute(client, words, bytes) {
    const name = words[0].toString().toUpperCase();
    const reply = (text) => client.endpoint.write(Buffer.from(text));
    const behind = (word) => bytes.subarray(word.byteOffset - bytes.byteOffset + word.length + 2);
    if (name === "INFO") return reply(bulk(this.#info()));
    if (name === "WAIT") return this.#wait(client, Number(words[1]), Number(words[2]));
    if (name in BLOCKING) return this.#block(client, BLOCKING[name]([name, ...words.slice(1).map(String)]));
    if (!name.startsWith("EVAL")) {
      const encoded = Buffer.concat([Buffer.from(bulk(name)), behind(words[0])]);
      const outcome = this.database.runCommand(words.length, encoded);
      // WAIT covers only up to its own connection's last write. No other command is counted as one, which errs on the safe side.
      if (name === "PEXPIRE" && outcome.reply.includes(":1")) client.offset = ++this.replicas.offset;
      return this.#answer(client, outcome);
    }
    const sha = name === "EVAL" ? hash("sha1", words[1]) : words[1].toString();
    if (!sources.has(sha) && name === "EVAL") sources.set(sha, words[1].toString());
    if (name === "EVAL") this.#scripts.add(sha);
    const source = sources.get(sha);
    if (!this.#scripts.has(sha)) return reply("-NOSCRIPT No matching script.\r\n");
    if (this.#usedMemory() > this.maxmemory && source.startsWith("#!lua\n")) return reply("-OOM Redis is full.\r\n");
    this.scriptsRun.add(sha);
    this.#answer(client, this.database.runScript(source, words.length - 2, behind(words[1])));
  }

  #answer(client, { reply, woken }) {
    this.replicas.offset++;
    client.endpoint.write(reply);
    this.#blocked.onAdded(woken);
    if (woken[0]) this.onWork?.();
  }

  #block(client, command) {
    const atOnce = this.#blocked.block(client.endpoint, command, (reply) => this.#unblock(client, reply));
    if (atOnce) client.endpoint.write(atOnce);
    else client.isBlocked = true;
  }

  #wait(client, needed, ms) {
    client.isBlocked = true;
    const onReply = (count) => this.#unblock(client, Buffer.from(`:${count}\r\n`));
    this.replicas.wait(this.loop, client.offset, needed, ms, onReply);
  }

  #unblock(client, reply) {
    client.isBlocked = false;
    client.endpoint.write(reply);
    if (!client.endpoint.isClosed) this.loop.after(0, () => this.#serve(client));
  }

  #usedMemory() {
    const memory = this.#memory;
    if (memory.bytesSince > MEASURE.part * this.maxmemory || running.micros - memory.measuredAt > MEASURE.micros) {
      const used = this.database.measure();
      this.#memory = { used, peak: Math.max(used, memory.peak), measuredAt: running.micros, bytesSince: 0 };
    }
    return this.#memory.used;
  }

  #info() {
    const fields = {
      redis_version: "8.0.0",
      role: "master",
      loading: 0,
      aof_enabled: 1,
      used_memory: this.#usedMemory(),
      used_memory_peak: this.#memory.peak,
      maxmemory: this.maxmemory,
      maxmemory_policy: "noeviction",
      ...this.replicas.info,
    };
    return Object.entries(fields).reduce((text, [name, value]) => `${text}${name}:${value}\r\n`, "# Simulated\r\n");
  }
}
