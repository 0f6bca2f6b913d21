import { crc32 } from "node:zlib";
import { running } from "./scheduler.ts";

const SEGMENT_BYTES = 2 ** 16;
const END = Symbol("the peer sends no more");

/**
 * Accepts connections on a new port of the current simulation. `accept` gets the server's end of each, which belongs to
 * the loop that `loopOf` gives. A `path` has a `latencyMicros`, `bytesPerMicro`, and the `bufferBytes` of its kernels.
 */
export function listen(loopOf, path, accept) {
  const { listeners } = running;
  const port = 1024 + listeners.size;
  listeners.set(port, { loopOf, path, accept });
  return { port, close: () => listeners.set(port, undefined) };
}

/** Returns the client's end, or nothing if the connection is refused. */
export function dial(port) {
  const listener = running.listeners.get(port);
  const loop = listener?.loopOf();
  if (!loop || loop.hasEnded) return undefined;
  const [client, server] = [new Endpoint(running.loop, listener.path), new Endpoint(loop, listener.path)];
  [client.peer, server.peer] = [server, client];
  listener.accept(server);
  return client;
}

/** One end of a TCP connection: bytes arrive in order and after a delay, and a peer that does not read holds them up. */
class Endpoint {
  loop;
  peer;
  /** Its user's `onData`, `onEnd`, `onDrain` and `onReset`, which run on its loop. */
  handler;
  /** Bytes of the writes that the kernel has not wholly taken, and all that it has taken. */
  unsent = 0;
  taken = 0;
  isClosed = false;
  #path;
  #writes = [];
  /** Bytes that the kernel has taken, and the peer has not read. */
  #inTransit = 0;
  #lastArrival = 0;
  #unread = [];
  #isPaused = false;
  #isDrainDue = false;
  #held;
  #closeWithLoop = () => this.close();

  constructor(loop, path) {
    this.loop = loop;
    this.#path = path;
    loop.onEnd.add(this.#closeWithLoop);
  }

  /** `onTaken` hears whether the kernel took it all. */
  write(bytes, onTaken?) {
    if (this.isClosed) return onTaken?.(false);
    this.#writes.push({ bytes, rest: bytes, onTaken });
    this.unsent += bytes.length;
    this.#send();
  }

  /** Closes its own side, behind all that it has written. */
  end(onTaken?) {
    this.write(Buffer.alloc(0), (isTaken) => {
      if (isTaken) this.#transmit(0, () => this.peer.#receive(END));
      onTaken?.();
    });
  }

  /** As a kernel does, it resets a connection on which something is left unread or unsent. */
  close(isReset = this.unsent > 0 || this.peer.#inTransit > 0) {
    if (this.isClosed) return;
    this.isClosed = true;
    this.loop.onEnd.delete(this.#closeWithLoop);
    this.unsent = 0;
    for (const { onTaken } of this.#writes.splice(0)) if (onTaken) this.loop.after(0, () => onTaken(false));
    this.#transmit(0, () => (isReset ? this.peer.#onReset() : this.peer.#receive(END)));
  }

  /** Resets this end from outside, as a router does. */
  reset() {
    this.loop.after(0, () => this.#onReset());
  }

  pause() {
    this.#isPaused = true;
  }

  resume() {
    if (!this.#isPaused) return;
    this.#isPaused = false;
    this.loop.after(0, () => this.#read());
  }

  /** Nothing that it sends from now on arrives, until the returned function is called. */
  hold() {
    const held = [];
    this.#held = held;
    return () => {
      if (this.#held === held) this.#held = undefined;
      for (const [size, arrive] of held.splice(0)) this.#transmit(size, arrive);
    };
  }

  #send() {
    while (this.#writes.length > 0) {
      const write = this.#writes[0];
      const size = Math.min(write.rest.length, SEGMENT_BYTES, this.#path.bufferBytes - this.#inTransit);
      if (size > 0) this.#sendSegment(Buffer.from(write.rest.subarray(0, size)));
      else if (write.rest.length > 0) return;
      write.rest = write.rest.subarray(size);
      if (write.rest.length > 0) continue;
      this.#writes.shift();
      this.unsent -= write.bytes.length;
      if (write.onTaken) this.loop.after(0, () => write.onTaken(true));
    }
  }

  #sendSegment(segment) {
    running.note(crc32(segment));
    this.#inTransit += segment.length;
    this.taken += segment.length;
    if (this.peer.isClosed) this.peer.#transmit(0, () => this.#onReset());
    else this.#transmit(segment.length, () => this.peer.#receive(segment));
  }

  #transmit(size, arrive) {
    if (this.#held) return void this.#held.push([size, arrive]);
    const { latencyMicros, bytesPerMicro } = this.#path;
    const earliest = running.micros + running.random.between(latencyMicros, 2 * latencyMicros);
    this.#lastArrival = Math.max(this.#lastArrival, earliest) + Math.floor(size / bytesPerMicro);
    running.add(this.peer.loop, this.#lastArrival, arrive);
  }

  #receive(segment) {
    this.#unread.push(segment);
    this.#read();
  }

  #read() {
    while (!this.#isPaused && !this.isClosed && this.#unread.length > 0) {
      const segment = this.#unread.shift();
      if (segment === END) return this.handler.onEnd();
      this.peer.#onRead(segment.length);
      this.handler.onData(segment);
    }
  }

  #onRead(size) {
    this.#inTransit -= size;
    if (this.#writes.length === 0 || this.#isDrainDue) return;
    this.#isDrainDue = true;
    this.loop.after(this.#path.latencyMicros, () => {
      this.#isDrainDue = false;
      this.#send();
      if (this.unsent === 0 && !this.isClosed) this.handler.onDrain?.();
    });
  }

  #onReset() {
    if (this.isClosed) return;
    this.close(true);
    this.handler.onReset();
  }
}
