import { TRANSPORTS } from "@halfsync/wire";

const PEER_CLOSE_MS = 5000;

/** A gateway's link over a simulated TCP connection. It behaves as a `SocketLink` does over a real one. */
export class SimulatedLink {
  transport = "tcp";
  capabilities = TRANSPORTS.tcp;
  #endpoint;
  #connection;
  /** How many of the two directions are still open. */
  #openSides = 2;

  constructor(endpoint, gateway, protocol) {
    this.#endpoint = endpoint;
    endpoint.handler = {
      onData: (bytes) => this.#connection.onBytes(bytes),
      onDrain: () => this.#connection.onDrain(),
      onReset: () => this.#connection.onClosed(),
      onEnd: () => {
        this.#connection.onEnd();
        this.#onSideClosed();
      },
    };
    this.#connection = gateway.accept(protocol, this, { address: "127.0.0.1", port: 1 });
    if (this.#connection) endpoint.resume();
    else endpoint.close();
  }

  get unsent() {
    return this.#endpoint.unsent;
  }

  get progress() {
    return this.#endpoint.taken;
  }

  write(outgoing, onWritten) {
    const bytes = outgoing.length === 1 ? outgoing[0].bytes : Buffer.concat(outgoing.map(({ bytes }) => bytes));
    this.#endpoint.write(bytes, onWritten);
    return bytes;
  }

  pause() {
    this.#endpoint.pause();
  }

  resume() {
    this.#endpoint.resume();
  }

  end() {
    this.resume();
    this.#endpoint.end(() => {
      this.#onSideClosed();
      setTimeout(() => this.destroy(), PEER_CLOSE_MS);
    });
  }

  destroy() {
    if (this.#endpoint.isClosed) return;
    this.#endpoint.close();
    setImmediate(() => this.#connection.onClosed());
  }

  #onSideClosed() {
    if (--this.#openSides === 0) this.destroy();
  }
}
