import type { Socket } from "node:net";
import { encodeMessage } from "@halfsync/app";
import type { Peer } from "@halfsync/broker";
import { ALLOWANCE } from "../connections/budget.ts";
import type { Gateway } from "../connections/gateway.ts";
import { withOnRead } from "./handle.ts";
import { SocketLink } from "./socket-link.ts";

/** Every socket reads into this one buffer. Reads are small unless the last was large, and the gateway has room. */
const LARGE_READ = Buffer.allocUnsafeSlow(2 ** 16);
const SMALL_READ = LARGE_READ.subarray(0, ALLOWANCE);

/** Serves a plain TCP socket, which must not be reading yet. */
export function serveTcp(gateway: Gateway, protocol: string, accepted: Socket, peer: Peer): void {
  let isBusy = false;
  const socket = withOnRead(accepted, {
    buffer: () => (isBusy && !gateway.budget.isFull ? LARGE_READ : SMALL_READ),
    callback(length) {
      isBusy = length >= SMALL_READ.length;
      const { connection } = link;
      if (!connection) return true;
      // Pooled memory is quick, but bytes that will wait long would keep a whole pool alive.
      const bytes = connection.inbox.segments.length < 4 ? Buffer.allocUnsafe(length) : Buffer.allocUnsafeSlow(length);
      LARGE_READ.copy(bytes, 0, 0, length);
      connection.onBytes(bytes);
      return true;
    },
  });
  const link = new SocketLink(socket);
  link.connection = gateway.accept(protocol, link, peer);
  if (link.connection) return;

  const { codec, refusal } = gateway.lanes.get(protocol)?.protocol ?? {};
  if (codec && refusal !== undefined)
    for (const part of [encodeMessage(codec, refusal), codec.terminator]) socket.write(part);
  link.end();
}
