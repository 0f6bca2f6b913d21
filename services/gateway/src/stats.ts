import type { CloseReason } from "@halfsync/app";
import { Buckets } from "@halfsync/host/buckets";
import { LossCounter } from "@halfsync/host/loss-counter";

/** What a process has seen of one protocol. These are plain numbers, which metrics read when scraped. */
export class ProtocolStats {
  /** Open now. */
  connections = 0;
  /** How many of those are peers of UDP listeners, which have limits of their own. */
  udpPeers = 0;
  /** Sockets that are still in a handshake. They count toward the limit on connections. */
  handshaking = 0;
  accepted = 0;
  refused = 0;
  /** Sockets that never became connections: their TLS, PROXY or HTTP handshake failed, or timed out. */
  failedHandshakes = 0;
  /** Requests that `onUpgrade` accepted or turned down, and those that an error refused. */
  decidedLogins = 0;
  readonly failedLogins = new LossCounter();
  frames = 0;
  /** Frames of plaintext that came behind a request for TLS. */
  discarded = 0;
  /** Frames that came past a limit on a transport that cannot be paused, or that Redis could never take. */
  dropped = 0;
  /** Messages that did not leave as datagrams. */
  unsentDatagrams = 0;
  /** Places where a stream was damaged, unfinished or framed otherwise, and the bytes that were discarded there. */
  flaws = 0;
  flawedBytes = 0;
  /** The frames that were dropped, and the places where bytes were discarded. */
  readonly lostInput = new LossCounter();
  bytesRead = 0;
  batches = 0;
  readonly closes: Partial<Record<CloseReason, number>> = {};
  /** The servers that this gateway should have a connection to and has none, each with the last reason. */
  readonly dialsDown = new Map<string, string>();
  readonly trip = new Buckets();

  countDropped(frames: number, sender?: string): void {
    this.dropped += frames;
    this.lostInput.add(frames, sender);
  }
}

/** A process's counts. They outlive a gateway that is given up for dead and replaced, so that counters never fall. */
export class GatewayStats {
  readonly protocols = new Map<string, ProtocolStats>();
  batchesRequeued = 0;
  /** Entries from workers that this release could not read. */
  unreadableEntries = 0;

  of(protocol: string): ProtocolStats {
    const stats = this.protocols.get(protocol) ?? new ProtocolStats();
    this.protocols.set(protocol, stats);
    return stats;
  }
}
