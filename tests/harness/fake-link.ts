import { TRANSPORTS } from "@halfsync/wire";

/** A link that records what its connection asks of it. */
export class FakeLink {
  transport = "tcp";
  capabilities;
  connection;
  unsent = 0;
  progress = 0;
  /** While the peer does not read, what is written stays unsent. */
  isPeerReading = true;
  isPaused = false;
  /** The reason given to `end`, or "destroyed". */
  endedAs;
  #written = [];

  /** `transport` stays "tcp" whatever the capabilities, so that code which goes by the name fails its tests. */
  constructor(capabilities) {
    this.capabilities = { ...TRANSPORTS.tcp, ...capabilities };
  }

  get text() {
    return Buffer.concat(this.#written).toString();
  }

  /** The peer sends. */
  feed(text) {
    if (this.capabilities.carriesMessages) this.connection.onMessage(Buffer.from(text));
    else this.connection.onBytes(Buffer.from(text));
  }

  /** The peer reads all that was unsent. */
  drain() {
    this.progress += this.unsent;
    this.unsent = 0;
    this.connection.onDrain();
  }

  write(outgoing, onWritten) {
    for (const { bytes } of outgoing) {
      this.#written.push(bytes);
      if (!this.isPeerReading) this.unsent += bytes.length;
    }
    onWritten?.(true);
    return outgoing.length === 1 ? outgoing[0].bytes : undefined;
  }

  pause() {
    this.isPaused = true;
  }

  resume() {
    this.isPaused = false;
  }

  end({ reason }) {
    this.#close(reason);
  }

  destroy() {
    this.#close("destroyed");
  }

  #close(endedAs) {
    if (this.endedAs) return;
    this.endedAs = endedAs;
    queueMicrotask(() => {
      this.unsent = 0;
      this.connection.onClosed();
    });
  }
}
