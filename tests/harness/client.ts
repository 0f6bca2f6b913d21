import { once } from "node:events";
import { connect } from "node:net";

/** A client that speaks lines, over any socket. */
export class LineClient {
  socket;
  /** Lines that have arrived and that `next` has not yet returned. */
  lines: string[] = [];
  isClosed = false;
  /** Resolves when the server has closed its side, or the socket has failed. */
  closed;
  #rest = "";
  #wake = () => {};

  static async connect(port, options = {}) {
    const socket = connect({ port, host: "127.0.0.1", noDelay: true, ...options });
    await once(socket, "connect");
    return new LineClient(socket);
  }

  constructor(socket) {
    this.socket = socket.setEncoding("utf8").on("error", () => {});
    socket.on("data", (text) => {
      const lines = text.split("\n");
      lines[0] = this.#rest + lines[0];
      this.#rest = lines.pop();
      for (const line of lines) this.lines.push(line.replace(/\r$/, ""));
      this.#wake();
    });
    this.closed = new Promise((resolve) => socket.on("end", resolve).on("close", resolve)).then(() => {
      this.isClosed = true;
      this.#wake();
    });
  }

  /** Sends lines, all in one write. */
  send(...lines) {
    this.socket.write(
      lines
        .flat()
        .map((line) => `${line}\r\n`)
        .join(""),
    );
  }

  async take(count, timeoutMs = 30_000) {
    let isLate = false;
    const timer = setTimeout(() => {
      isLate = true;
      this.#wake();
    }, timeoutMs);
    while (this.lines.length < count && !this.isClosed && !isLate) {
      const { promise, resolve } = Promise.withResolvers();
      this.#wake = resolve;
      await promise;
    }
    clearTimeout(timer);
    if (this.lines.length >= count) return this.lines.splice(0, count);
    const last = JSON.stringify(this.lines.slice(-5).map((line) => line.slice(0, 200)));
    throw new Error(
      `${isLate ? "Timed out" : "Closed"} with ${this.lines.length} of ${count} lines, ending in ${last}`,
    );
  }

  async next(timeoutMs?) {
    return (await this.take(1, timeoutMs))[0];
  }

  /** Sends a line, and returns the next one that comes. */
  ask(line) {
    this.send(line);
    return this.next();
  }

  /** Waits for the server to close, and returns the lines that were left. */
  async rest() {
    await this.closed;
    return this.lines.splice(0);
  }

  destroy() {
    this.socket.destroy();
  }
}
