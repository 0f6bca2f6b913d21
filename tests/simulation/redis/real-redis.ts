import { once } from "node:events";
import { readSync, writevSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { temporaryFolder } from "../../harness/folders.ts";
import { RedisServer } from "../../harness/redis-server.ts";
import { encodeCommand, scan } from "./resp.ts";

/**
 * A hash keeps its fields in the order of their adding only while it is small by these limits. Without compression, the
 * size of a key's dump is a measure of its memory.
 */
const SETTINGS = {
  appendonly: "no",
  rdbcompression: "no",
  "hash-max-listpack-entries": 2 ** 30,
  "hash-max-listpack-value": 2 ** 30,
};

/** The one real Redis behind all simulated ones. A call blocks the thread, so nothing else can happen during it. */
export class RealRedis {
  directory = temporaryFolder("simulation").path;
  #server;
  #socket;
  #buffer = Buffer.allocUnsafeSlow(2 ** 20);

  static async start() {
    const redis = new RealRedis();
    const path = join(redis.directory, "redis");
    const settings = Object.entries({ ...SETTINGS, unixsocket: path });
    redis.#server = await RedisServer.start(settings.flatMap(([name, value]) => [`--${name}`, value]));
    redis.#socket = connect({ path }).pause();
    await once(redis.#socket, "connect");
    redis.#socket._handle.setBlocking(true);
    return redis;
  }

  /** Returns the reply's bytes, which the next call overwrites. */
  call(...words) {
    return this.send([encodeCommand(words)]);
  }

  /** As `call`, for the pieces of a command that is encoded already. */
  send(pieces) {
    const { fd } = this.#socket._handle;
    writevSync(fd, pieces);
    for (let size = 0; ; ) {
      if (size === this.#buffer.length) this.#buffer = Buffer.concat([this.#buffer], 2 * size);
      const read = readSync(fd, this.#buffer, size, this.#buffer.length - size, null);
      if (read === 0) throw new Error("The real Redis has ended.");
      size += read;
      const reply = this.#buffer.subarray(0, size);
      if (scan(reply, 0) > 0) return reply;
    }
  }

  stop() {
    this.#socket.destroy();
    return this.#server.stop();
  }
}
