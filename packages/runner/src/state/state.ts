import { snapshot, Walk } from "@halfsync/app/snapshot";
import { decodeValue, encodeValue, NO_BYTES } from "@halfsync/wire";
import { borrowState, type DecodedState, returnState, type StateOwner } from "./decoded-states.ts";
import { deletedKeysOf, type StateMaker } from "./defaults.ts";

const NONE = Symbol("none");

export function encodeState(state: unknown): Buffer {
  return state === undefined ? NO_BYTES : encodeValue(state);
}

export function decodeState(stored: Buffer): unknown {
  return stored.length > 0 ? decodeValue(stored) : undefined;
}

/**
 * A connection's or an actor's state while it is on this thread. A callback that never looks at it costs nothing; one
 * that only reads a large state costs a comparison; any other costs a copy, so that a later failure can go back to it;
 * and a commit costs one serialization.
 */
export class OpenState {
  /** As of the last callback that succeeded. */
  deletedKeys: readonly string[];
  readonly #name: string;
  readonly #maker: StateMaker;
  readonly #read: () => unknown;
  /** What callbacks see and change. */
  #live: unknown = NONE;
  /** A copy of that at the end of an attempt, which may yet fail for another reason. */
  #staged: unknown = NONE;
  #stagedKeys: readonly string[];
  #stagedBytes = 0;
  /** The state after the last callback that succeeded, if that is newer than what `read` gives. */
  #kept: unknown = NONE;
  #isExposed = false;
  /** What `live` was decoded as, until it is seen to have changed. */
  #borrowed: DecodedState | undefined;

  constructor(name: string, maker: StateMaker, deletedKeys: readonly string[], read: () => unknown) {
    this.#name = name;
    this.#maker = maker;
    this.#read = read;
    this.deletedKeys = this.#stagedKeys = deletedKeys;
  }

  get hasKept(): boolean {
    return this.#kept !== NONE;
  }

  get value(): unknown {
    if (this.#live === NONE) this.#live = this.#kept === NONE ? this.#read() : snapshot(this.#kept, this.#name);
    this.#isExposed = true;
    return this.#live;
  }

  set value(value: unknown) {
    this.#isExposed = true;
    this.#live = value;
  }

  /** Decodes the stored bytes for `read`. If no callback changes the result, the owner's next run on this thread gets it too. */
  borrow(owner: StateOwner, stored: Buffer): unknown {
    this.#borrowed = borrowState(owner, stored);
    return this.#borrowed ? this.#borrowed.value : decodeState(stored);
  }

  /** Copies the state if the attempt may have changed it, and returns the bounds of its size. It throws if that cannot be stored. */
  stage(): Walk | undefined {
    if (!this.#isExposed) return undefined;
    const borrowed = this.#borrowed;
    if (borrowed && borrowed.value === this.#live && borrowed.imprint?.holds) {
      this.#isExposed = false;
      return undefined;
    }
    this.#borrowed = undefined;
    const walk = new Walk();
    this.#staged = snapshot(this.#live, this.#name, walk);
    this.#stagedKeys = deletedKeysOf(this.#staged, this.#maker, this.deletedKeys);
    this.#stagedBytes = walk.bytes;
    return walk;
  }

  encodeStaged(): Buffer {
    return encodeState(this.#staged);
  }

  /** Keeps what is staged, if anything, and returns the most that it takes once serialized. */
  keep(): number | undefined {
    if (this.#staged === NONE) return undefined;
    this.#kept = this.#staged;
    this.deletedKeys = this.#stagedKeys;
    this.#staged = NONE;
    this.#isExposed = false;
    return this.#stagedBytes;
  }

  discard(): void {
    this.#live = this.#staged = NONE;
    this.#borrowed = undefined;
    this.#isExposed = false;
  }

  /** The bytes of what has been kept since the last call, if anything. From now on `read` must give that state. */
  take(): Buffer | undefined {
    if (this.#borrowed?.imprint && !this.#isExposed) {
      returnState(this.#borrowed);
      this.discard();
    }
    if (this.#kept === NONE) return undefined;
    const bytes = encodeState(this.#kept);
    this.#kept = NONE;
    return bytes;
  }
}
