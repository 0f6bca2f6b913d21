import { running } from "../world/scheduler.ts";

/** How long a replica that keeps up takes to acknowledge. */
const ACK_MICROS = [100, 1500];

/**
 * The replicas of a simulated Redis, as `WAIT` and `INFO` show them. A replica is a position in the primary's writes. It
 * has no data of its own: a fault that will promote one takes a snapshot at the moment that it stalls.
 */
export class Replicas {
  /** One that has `stalledAt` an offset receives nothing more, and one that is not `isConnected` is not listed. */
  all;
  /** Counts the primary's commands, where a real one counts the bytes of its writes. */
  offset = 1;
  #histories = 0;
  /** How each client that is blocked in `WAIT` looks again. */
  #waits = new Set();

  constructor(count) {
    this.all = Array.from({ length: count }, (_, at) => ({ port: 7000 + at, isConnected: true, stalledAt: undefined }));
  }

  /** A server has started, or has been promoted. */
  beginHistory() {
    this.#histories++;
    this.#waits.clear();
  }

  stall(replica) {
    replica.stalledAt = { offset: this.offset, micros: running.micros };
  }

  /** It connects if need be, and catches up. */
  resume(replica) {
    Object.assign(replica, { isConnected: true, stalledAt: undefined });
    for (const look of this.#waits) look();
  }

  /** `WAIT`, for a client whose last write was at this offset. `loop` is Redis's. */
  wait(loop, offset, needed, ms, onReply) {
    const count = () => this.all.filter((each) => each.isConnected && this.#offsetOf(each) >= offset).length;
    const reply = () => this.#waits.delete(look) && onReply(count());
    const look = () => count() >= needed && loop.after(running.random.between(...ACK_MICROS), reply);
    this.#waits.add(look);
    if (!look()) loop.after(1000 * ms, reply);
  }

  get info() {
    const connected = this.all.filter((each) => each.isConnected);
    const lines = connected.map((each, at) => {
      const lag = Math.floor((running.micros - (each.stalledAt?.micros ?? running.micros)) / 1e6);
      return [`slave${at}`, `ip=127.0.0.1,port=${each.port},state=online,offset=${this.#offsetOf(each)},lag=${lag}`];
    });
    return {
      connected_slaves: connected.length,
      ...Object.fromEntries(lines),
      master_replid: `history-${this.#histories}`,
      master_repl_offset: this.offset,
      repl_backlog_active: Math.min(1, this.all.length),
    };
  }

  #offsetOf({ stalledAt }) {
    return stalledAt?.offset ?? this.offset;
  }
}
