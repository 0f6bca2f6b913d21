import { Duplex } from "node:stream";
import { dial } from "./network.ts";
import { running } from "./scheduler.ts";

const CONNECT_MICROS = 200;

const failure = (code) => Object.assign(new Error(code), { code });

/** What `net.connect` returns in a simulation: as much of a socket as ioredis and the tests' clients use. */
export class SimulatedSocket extends Duplex {
  connecting = true;
  bytesRead = 0;
  #endpoint;

  constructor({ port, onread }) {
    super({ allowHalfOpen: false });
    const endpoint = dial(port);
    this.#endpoint = endpoint;
    running.loop.after(CONNECT_MICROS, () => {
      this.connecting = false;
      if (!endpoint) this.destroy(failure("ECONNREFUSED"));
      else if (!this.destroyed) this.emit("connect");
    });
    if (!endpoint) return;
    if (onread) this.on("data", (bytes) => onread.callback(bytes.copy(onread.buffer)));
    endpoint.handler = {
      onData: (bytes) => {
        this.bytesRead += bytes.length;
        if (!this.push(bytes)) endpoint.pause();
      },
      onEnd: () => this.push(null),
      onReset: () => this.destroy(failure("ECONNRESET")),
    };
  }

  get readyState() {
    return this.readable && this.writable ? "open" : "closed";
  }

  resetAndDestroy() {
    this.#endpoint?.close(true);
    return this.destroy();
  }

  setNoDelay() {}
  setKeepAlive() {}
  /** ioredis sets one only while it connects, which never hangs here. */
  setTimeout() {}

  _read() {
    this.#endpoint?.resume();
  }

  _writev(chunks, done) {
    this.#endpoint?.write(chunks.length === 1 ? chunks[0].chunk : Buffer.concat(chunks.map(({ chunk }) => chunk)));
    done();
  }

  _final(done) {
    this.#endpoint?.end(done);
  }

  _destroy(error, done) {
    this.#endpoint?.close();
    done(error);
  }
}
