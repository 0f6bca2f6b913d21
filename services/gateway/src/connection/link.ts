import type { CloseReason, TlsInfo, Transport, UpgradeVerdict } from "@halfsync/app";
import type { Capabilities, EncodedMessages } from "@halfsync/wire";
import type { OwnRoom } from "../flow-control/own-room.ts";

/** How a connection is to be closed, for a transport that can tell the peer. */
export interface CloseOptions {
  reason: CloseReason;
  code?: number | undefined;
  text?: string | undefined;
}

/**
 * What a transport does for a connection. In return it calls the connection's `on…` methods, but never from inside one
 * that the connection calls. The gateway calls the last three.
 */
export interface Link {
  /** For the session and for operators. The core decides by `capabilities` alone. */
  readonly transport: Transport;
  readonly capabilities: Capabilities;
  /** Present if its listener does not share the gateway's limits on connections and input. */
  readonly room?: OwnRoom;
  /** It is one of a crowd of peers that may be made up. Each looks quiet, but together they are a backlog. */
  readonly isInCrowd?: boolean;
  /** Bytes that were written and that the kernel has not yet taken. */
  readonly unsent: number;
  /** Any number that changes whenever the kernel takes more. */
  readonly progress: number;
  /**
   * Writes a turn's messages in one go. `onWritten` says, exactly once, whether the socket took them all.
   * Returns the buffer that the socket now refers to, if other links may refer to the same.
   */
  write(outgoing: EncodedMessages[], onWritten?: (isWritten: boolean) => void): Uint8Array | undefined;
  pause(): void;
  resume(): void;
  /** Closes once all that was written has gone. Whatever still arrives is read and ignored. */
  end(closeOptions: CloseOptions): void;
  /** Closes now. */
  destroy(): void;
  /** Begins TLS. If the handshake fails, the link closes instead of calling back. */
  startTls?(onSecured: (tls: TlsInfo) => void): void;
  /** Accepts or refuses a WebSocket, or an event stream. */
  upgrade?(verdict: UpgradeVerdict): void;
  /** Every event so far has been handled, and what the callbacks sent has been written. */
  onSettled?(): void;
  /** A frame was given up, and `onError` has run. */
  onGivenUp?(): void;
}
