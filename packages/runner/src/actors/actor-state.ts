import type { ActorDefinition } from "@halfsync/app";
import { snapshot } from "@halfsync/app/snapshot";
import { HalfsyncError } from "@halfsync/errors";
import { type ActorRecord, NO_BYTES } from "@halfsync/wire";
import type { StateOwner } from "../state/decoded-states.ts";
import { initialState, withDefaults } from "../state/defaults.ts";
import { decodeState, encodeState, OpenState } from "../state/state.ts";

const NAME = "actor.state";

/** An actor's state during one turn: where it comes from, its version, and whether it is still what `state()` made. */
export class ActorState {
  readonly open: OpenState;
  readonly #owner: StateOwner;
  readonly #record: ActorRecord;
  readonly #definition: ActorDefinition;
  /** What a callback was first given, while the state is untouched. */
  #initial: Buffer;

  /** A state that `isForgotten` begins again, whatever the record holds. */
  constructor(owner: StateOwner, record: ActorRecord, definition: ActorDefinition, isForgotten = false) {
    this.#record = isForgotten ? { ...record, state: NO_BYTES, isTouched: false, deletedKeys: [] } : record;
    this.#owner = owner;
    this.#definition = definition;
    this.#initial = this.#record.state;
    this.open = new OpenState(NAME, definition, this.#record.deletedKeys, () => this.#read());
  }

  get storedBytes(): number {
    return this.#record.state.length;
  }

  get wasTouched(): boolean {
    return this.#record.isTouched;
  }

  isInitial(bytes: Buffer): boolean {
    return !this.#record.isTouched && bytes.equals(this.#initial);
  }

  assertReadable(): void {
    const [stored, known] = [this.#record.stateVersion, this.#definition.stateVersion ?? 0];
    if (stored <= known || !this.#isStored) return;
    const advice = "Deploy the release that wrote it.";
    throw new HalfsyncError(
      "HS_BAD_STATE",
      `The actor's state is of version ${stored}, and this code knows ${known}. ${advice}`,
    );
  }

  /** Writes what has been kept into the record. */
  saveTo(record: ActorRecord): void {
    const bytes = this.open.take();
    record.isTouched = bytes ? !this.isInitial(bytes) : this.#record.isTouched;
    record.state = bytes ?? this.#record.state;
    record.deletedKeys = this.open.deletedKeys;
    if (bytes) record.stateVersion = this.#definition.stateVersion ?? 0;
  }

  get #isStored(): boolean {
    return this.#record.isTouched || this.#record.state.length > 0;
  }

  #read(): unknown {
    const state = this.#isStored ? this.#readStored() : initialState(this.#definition);
    // The stored bytes would not do: they may lack new defaults, and V8 does not always write equal values alike.
    if (!this.#record.isTouched) this.#initial = encodeState(snapshot(state, NAME));
    return state;
  }

  #readStored(): unknown {
    const definition = this.#definition;
    const { state: stored, stateVersion, deletedKeys, isTouched } = this.#record;
    const isOld = stateVersion < (definition.stateVersion ?? 0);
    // An old state is stored again even if it stays the same, since its version changes.
    const state = isOld || !isTouched ? decodeState(stored) : this.open.borrow(this.#owner, stored);
    const migrated = isOld ? definition.migrate?.(state, stateVersion) : undefined;
    return withDefaults(migrated ?? state, definition, deletedKeys);
  }
}
