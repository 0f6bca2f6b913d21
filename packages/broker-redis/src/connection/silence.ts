import { SILENCE_MS } from "@halfsync/wire/limits";
import type { Redis } from "ioredis";

/** Redis says nothing while it receives a command, so an upload gets as long as it would take at 128 kbit/s. */
const SLOWEST_BYTES_PER_MS = 16;
const CHECK_MS = 250;

interface Watched {
  readonly client: Redis;
  /** The size of the commands that are not yet answered. */
  readonly uploadingBytes: number;
}

interface Silence {
  bytesRead: number;
  silentMs: number;
  /** Another connection has died since this one last read anything, so its own silence is no slow upload. */
  isInDoubt: boolean;
}

/**
 * Resets a process's connections to Redis when they go silent. ioredis's `socketTimeout` would cut every long upload,
 * and fires falsely after the event loop was blocked. This counts its own ticks instead of time.
 */
export class SilenceWatch {
  readonly #watched = new Map<Watched, Silence>();
  readonly #timer = setInterval(() => this.#check(), CHECK_MS).unref();

  add(connection: Watched): void {
    this.#watched.set(connection, { bytesRead: 0, silentMs: 0, isInDoubt: false });
  }

  close(): void {
    clearInterval(this.#timer);
  }

  #check(): void {
    for (const [connection, state] of this.#watched) {
      const { stream, status, commandQueue } = connection.client;
      if (status === "end") this.#watched.delete(connection);
      const bytesRead = stream?.bytesRead ?? 0;
      const hasRead = bytesRead !== state.bytesRead;
      const isWaiting = (status === "ready" || status === "connect") && commandQueue.length > 0;
      state.bytesRead = bytesRead;
      state.silentMs = isWaiting && !hasRead ? state.silentMs + CHECK_MS : 0;
      if (hasRead) state.isInDoubt = false;
      const uploadMs = state.isInDoubt ? 0 : connection.uploadingBytes / SLOWEST_BYTES_PER_MS;
      if (state.silentMs < SILENCE_MS + uploadMs) continue;
      stream.destroy(new Error(`Redis has not answered for ${state.silentMs} ms`));
      state.silentMs = 0;
      for (const each of this.#watched.values()) each.isInDoubt = true;
    }
  }
}
