import { connect } from "node:net";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

/** The `onOpen` of every protocol that this client speaks. */
export const greet = (conn) => conn.send(["opened", conn.id]);

/** A connection whose messages, both ways, are a verb and its values in a line of JSON. */
export class Client {
  id;
  socket;
  /** Its gateway was disrupted, so it may be dropped. */
  isExcused = false;
  /** It has given the server cause to close it. */
  mayBeClosed = false;
  /** Its actor was erased without callbacks. */
  mayLackClose = false;
  hasLeft = false;
  hasEnded = false;
  /** By verb, the values of the messages that have come. */
  #received = new Map();
  #process;
  /** Its gateway's `timesOutputFull` at the start and the end of its pause. */
  #pause;

  /** `listeners` has a function for some verbs. `onChange` hears of each message, and of the end. */
  constructor(process, protocol, listeners, onChange) {
    this.#process = process;
    const socket = connect({ port: process.port(protocol) }).on("error", () => {});
    this.socket = socket;
    // A gateway that dies in the middle of a write leaves half a line, which is no message.
    socket.prependListener("end", () => reader.removeAllListeners("line"));
    const reader = createInterface({ input: socket, crlfDelay: Infinity }).on("error", () => {});
    reader.on("line", (line) => {
      const [verb, value] = JSON.parse(line);
      if (verb === "opened") this.id = value;
      this.got(verb).push(value);
      listeners[verb]?.(value, this);
      onChange(this);
    });
    socket.on("close", () => {
      this.hasEnded = true;
      onChange(this);
    });
  }

  /** It has paused while its gateway's output was at the limit, where promise 7 lets it be closed as slow. */
  get hasPausedAtLimit() {
    return (this.#pause?.to ?? this.#process.timesOutputFull) > this.#pause?.from;
  }

  got(verb) {
    if (!this.#received.has(verb)) this.#received.set(verb, []);
    return this.#received.get(verb);
  }

  send(...message) {
    this.sendTogether([message]);
  }

  sendTogether(messages) {
    if (!this.hasLeft) this.socket.write(messages.map((message) => `${JSON.stringify(message)}\n`).join(""));
  }

  /** Reads nothing for so long. */
  async pause(ms) {
    this.#pause = { from: this.#process.timesOutputFull };
    this.socket.pause();
    await sleep(ms);
    this.#pause.to = this.#process.timesOutputFull;
    this.socket.resume();
  }

  /** Hangs up, without waiting for any reply. */
  leave() {
    this.hasLeft = true;
    this.socket.destroy();
  }
}
