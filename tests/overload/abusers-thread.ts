// The abusive clients. They have a thread to themselves, so that they delay nothing that is being timed.
import { connect } from "node:net";
import { parentPort, workerData } from "node:worker_threads";
import { frame } from "./frames.ts";

const CONNECTS_AT_ONCE = 200;
const RECONNECT_MS = 10;
const REPORT_MS = 50;
const NEWLINE = 10;

const { port, count, greeting = frame("ping"), sends = "", times = 1, behaviour = "waits", stayMs } = workerData;
const [oneFrame, upload] = [Buffer.from(sends), Buffer.from(sends.repeat(times))];
const readBuffer = Buffer.alloc(2 ** 16);

/** How a client goes on, once it has sent its upload. */
const BEHAVIOURS = {
  waits: {},
  "never-reads": { onStart: ({ socket }) => socket.pause() },
  /** Sends a frame for each reply, so that it stays a whole upload ahead. */
  "keeps-sending": { onReplies: ({ socket }, replies) => socket.write(upload.subarray(0, replies * oneFrame.length)) },
  /** Starts again whenever it is closed. With `stayMs`, it hangs up by itself after that long. */
  reconnects: {
    onStart: ({ socket }) => stayMs === undefined || setTimeout(() => socket.destroy(), stayMs),
    onClose: (client) => setTimeout(() => client.reconnect(), RECONNECT_MS),
  },
};
const { onStart, onReplies, onClose } = BEHAVIOURS[behaviour];

class Abuser {
  socket;
  replies = 0;
  closes = 0;
  #hasStarted = false;
  #greeted = Promise.withResolvers();

  /** Resolves once the greeting has been answered, or the connection has ended. With no greeting, once it is made. */
  greet() {
    const socket = this.#connect();
    if (greeting) socket.write(greeting);
    else socket.on("connect", this.#greeted.resolve);
    return this.#greeted.promise;
  }

  start() {
    this.#hasStarted = true;
    if (this.socket.destroyed) return onClose?.(this);
    this.socket.write(upload);
    onStart?.(this);
  }

  reconnect() {
    this.#connect().on("connect", () => this.start());
  }

  #connect() {
    const onread = { buffer: readBuffer, callback: (size) => this.#onData(readBuffer.subarray(0, size)) };
    this.socket = connect({ port, host: "127.0.0.1", noDelay: true, onread });
    return this.socket.on("error", () => {}).on("close", () => this.#onClose());
  }

  #onData(bytes) {
    if (!this.#hasStarted) return this.#greeted.resolve();
    let replies = 0;
    for (let at = bytes.indexOf(NEWLINE); at >= 0; at = bytes.indexOf(NEWLINE, at + 1)) replies++;
    this.replies += replies;
    if (replies > 0) onReplies?.(this, replies);
  }

  #onClose() {
    this.closes++;
    if (this.#hasStarted) onClose?.(this);
    else this.#greeted.resolve();
  }
}

const abusers = Array.from({ length: count }, () => new Abuser());
for (let at = 0; at < count; at += CONNECTS_AT_ONCE) {
  await Promise.all(abusers.slice(at, at + CONNECTS_AT_ONCE).map((abuser) => abuser.greet()));
}

function report() {
  const tally = { count, replies: 0, fewestReplies: Infinity, closes: 0 };
  for (const { replies, closes } of abusers) {
    tally.replies += replies;
    tally.closes += closes;
    tally.fewestReplies = Math.min(tally.fewestReplies, replies);
  }
  parentPort.postMessage(tally);
}
setInterval(report, REPORT_MS);

parentPort.on("message", (command) => {
  if (command === "start") for (const abuser of abusers) abuser.start();
  if (command !== "leave") return;
  // After a plain close, the kernel would go on sending what the clients had written.
  // A socket that is already shutting down cannot be reset, and trying would keep this thread from exiting.
  for (const { socket } of abusers) if (socket.readyState === "open") socket.resetAndDestroy();
  process.exit();
});
