import { DEFAULTS, type Protocol } from "@halfsync/app";
import type { Parcel } from "@halfsync/broker";
import type { ProtocolStats } from "../stats.ts";
import type { Connection } from "./connection.ts";
import { Directory } from "./directory.ts";
import { Pace } from "./pace.ts";

/** Sees what a protocol's connections read, and what they are given to write. */
export interface Tap {
  onRead(connection: Connection, bytes: Buffer): void;
  onSend(connection: Connection, parcel: Parcel): void;
}

/** All that one gateway keeps for one protocol. */
export class Lane {
  readonly name: string;
  readonly protocol: Protocol;
  readonly stats: ProtocolStats;
  readonly maxFrameBytes: number;
  readonly idleTimeoutMs: number;
  readonly groups = new Directory<Connection>();
  readonly users = new Directory<Connection>();
  readonly pace = new Pace();
  /** Connections that have events and no run in flight, longest waiting first. */
  ready: Connection[] = [];
  /** Set only while an operator traces. */
  tap: Tap | undefined;

  constructor(name: string, protocol: Protocol, stats: ProtocolStats) {
    this.name = name;
    this.protocol = protocol;
    this.stats = stats;
    this.maxFrameBytes = protocol.maxFrameBytes ?? DEFAULTS.maxFrameBytes;
    this.idleTimeoutMs = protocol.idleTimeoutMs ?? DEFAULTS.idleTimeoutMs;
  }
}
