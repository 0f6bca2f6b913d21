import { connect } from "node:net";
import { frame } from "./frames.ts";

const CONNECTS_AT_ONCE = 200;
const RECONNECT_MS = 10;
const NEWLINE = 10;

const readBuffer = Buffer.alloc(2 ** 16);

/** How a client goes on, once it has sent its upload. */
const BEHAVIOURS = {
  waits: {},
  "never-reads": { onStart: ({ socket }) => socket.pause() },
  /** Sends a frame for each reply, so that it stays a whole upload ahead. */
  "keeps-sending": {
    onReplies: ({ socket }, replies, { upload, frameBytes }) => socket.write(upload.subarray(0, replies * frameBytes)),
  },
  /** Starts again whenever it is closed. With `stayMs`, it hangs up by itself after that long. */
  reconnects: {
    onStart: ({ socket }, { stayMs }) => stayMs === undefined || setTimeout(() => socket.destroy(), stayMs),
    onClose: (client) => setTimeout(() => client.reconnect(), RECONNECT_MS),
  },
};

/** The clients of one abuse, on this thread. */
export class AbuserGroup {
  /** Resolves once all have connected. They send only their greeting until `start`. */
  connected;
  #abusers;
  #hasConnected = false;

  constructor(port, { count, greeting = frame("ping"), sends = "", times = 1, behaviour = "waits", stayMs }) {
    const [upload, frameBytes] = [Buffer.from(sends.repeat(times)), Buffer.byteLength(sends)];
    const abuse = { port, greeting, upload, frameBytes, stayMs, ...BEHAVIOURS[behaviour] };
    this.#abusers = Array.from({ length: count }, () => new Abuser(abuse));
    this.connected = this.#connect();
  }

  /** The clients' `count`, and their `replies`, `fewestReplies` and `closes` so far. Undefined until all have connected. */
  get tally() {
    if (!this.#hasConnected) return undefined;
    const tally = { count: this.#abusers.length, replies: 0, fewestReplies: Infinity, closes: 0 };
    for (const { replies, closes } of this.#abusers) {
      tally.replies += replies;
      tally.closes += closes;
      tally.fewestReplies = Math.min(tally.fewestReplies, replies);
    }
    return tally;
  }

  start() {
    for (const abuser of this.#abusers) abuser.start();
  }

  /** Resets every connection. */
  leave() {
    for (const abuser of this.#abusers) abuser.leave();
  }

  async #connect() {
    for (let at = 0; at < this.#abusers.length; at += CONNECTS_AT_ONCE) {
      await Promise.all(this.#abusers.slice(at, at + CONNECTS_AT_ONCE).map((abuser) => abuser.greet()));
    }
    this.#hasConnected = true;
  }
}

class Abuser {
  socket;
  replies = 0;
  closes = 0;
  #abuse;
  #hasStarted = false;
  #hasLeft = false;
  #greeted = Promise.withResolvers();

  constructor(abuse) {
    this.#abuse = abuse;
  }

  /** Resolves once the greeting has been answered, or the connection has ended. With no greeting, once it is made. */
  greet() {
    const socket = this.#connect();
    if (this.#abuse.greeting) socket.write(this.#abuse.greeting);
    else socket.on("connect", this.#greeted.resolve);
    return this.#greeted.promise;
  }

  start() {
    this.#hasStarted = true;
    if (this.#hasLeft) return this.socket.destroy();
    if (this.socket.destroyed) return this.#abuse.onClose?.(this);
    this.socket.write(this.#abuse.upload);
    this.#abuse.onStart?.(this, this.#abuse);
  }

  reconnect() {
    if (!this.#hasLeft) this.#connect().on("connect", () => this.start());
  }

  /**
   * After a plain close, the kernel would go on sending what the client had written. A socket that is already shutting
   * down cannot be reset, and trying would keep its thread from exiting.
   */
  leave() {
    this.#hasLeft = true;
    if (this.socket?.readyState === "open") this.socket.resetAndDestroy();
  }

  #connect() {
    const onread = { buffer: readBuffer, callback: (size) => this.#onData(readBuffer.subarray(0, size)) };
    this.socket = connect({ port: this.#abuse.port, host: "127.0.0.1", noDelay: true, onread });
    return this.socket.on("error", () => {}).on("close", () => this.#onClose());
  }

  #onData(bytes) {
    if (!this.#hasStarted) return this.#greeted.resolve();
    let replies = 0;
    for (let at = bytes.indexOf(NEWLINE); at >= 0; at = bytes.indexOf(NEWLINE, at + 1)) replies++;
    this.replies += replies;
    if (replies > 0) this.#abuse.onReplies?.(this, replies, this.#abuse);
  }

  #onClose() {
    this.closes++;
    if (this.#hasStarted) this.#abuse.onClose?.(this);
    else this.#greeted.resolve();
  }
}
