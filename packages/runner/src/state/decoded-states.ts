import { SizedCache } from "@halfsync/host/sized-cache";
import { asBuffer, decodeValue } from "@halfsync/wire";
import { Imprint } from "./imprint.ts";

/** A smaller state is decoded and encoded in less time than it takes to look it up. */
const LEAST_BYTES = 2 ** 9;
const CACHE_BYTES = 2 ** 25;

/** A connection or an actor. */
export interface StateOwner {
  readonly id: string;
}

/** A state as it was decoded. With an imprint, it can be told whether callbacks have changed it since. */
export interface DecodedState {
  readonly id: string;
  readonly value: unknown;
  readonly imprint: Imprint | undefined;
  readonly bytes: Buffer;
  /** Whether the bytes are a copy. A view would keep its whole job alive. */
  readonly ownsBytes: boolean;
  readonly size: number;
}

/** The states that callbacks on this thread have read and left as they were. */
const cache = new SizedCache<DecodedState>(CACHE_BYTES);

/** Undefined for a small state. It leaves the cache, so an attempt that is abandoned shares it with no other. */
export function borrowState(owner: StateOwner, bytes: Buffer): DecodedState | undefined {
  if (bytes.length < LEAST_BYTES) return undefined;
  const { id } = owner;
  const known = cache.get(id);
  cache.delete(id);
  // The app may have held on to a part of it, and changed that after its callback.
  if (known?.bytes.equals(bytes) && known.imprint?.holds) return known;
  const value = decodeValue(bytes);
  const imprint = Imprint.of(value);
  return { id, value, imprint, bytes, ownsBytes: false, size: 3 * bytes.length + (imprint?.size ?? 0) };
}

export function returnState(state: DecodedState): void {
  const kept = state.ownsBytes ? state : { ...state, bytes: asBuffer(new Uint8Array(state.bytes)), ownsBytes: true };
  cache.set(state.id, kept);
}
