import { type OnReadOpts, Socket, type SocketConstructorOpts } from "node:net";

/** The little that is used of the libuv handle behind a socket. Node does not document it, so tests hold it in place. */
interface Handle {
  bytesWritten: number;
  writeQueueSize: number;
}

type WithHandle = Socket & { _handle: Handle | null };

export function handleOf(socket: Socket): Handle | null {
  return (socket as WithHandle)._handle;
}

/**
 * Moves an accepted socket, which must not be reading, to one that reads into the caller's buffers.
 * That skips the stream machinery and an allocation for each read, but Node offers `onread` only to sockets it is
 * asked to make, not to those that a server accepts.
 */
export function withOnRead(accepted: Socket, onread: OnReadOpts): Socket {
  const handle = handleOf(accepted);
  (accepted as WithHandle)._handle = null;
  accepted.destroy();
  return new Socket({ handle, onread, allowHalfOpen: true, readable: true, writable: true } as SocketConstructorOpts);
}
