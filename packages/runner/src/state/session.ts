import {
  applyPatch,
  asBuffer,
  decodeSession,
  directoryBytesOf,
  encodeRecord,
  encodeSession,
  isOwedClose,
  isPatch,
  MOST_PATCHED,
  NO_BYTES,
  nextPatch,
  type Peer,
  type Session,
} from "@halfsync/wire";
import type { OpenBatch } from "../events/open-batch.ts";
import type { Borrower } from "../shares/ledger.ts";
import { StateAccount } from "../shares/state-account.ts";
import type { StateOwner } from "./decoded-states.ts";
import { type StateMaker, withDefaults } from "./defaults.ts";
import { OpenState } from "./state.ts";

const NO_KEYS: readonly string[] = [];

/** A session while its run is on this thread. */
export class OpenSession {
  readonly fields: Readonly<Session>;
  readonly account: StateAccount;
  /** As of the last `encode`. */
  bytes: Buffer;
  /** As of the last `report`: the session, or a patch if the broker has its base. */
  reported: Buffer;
  /** Roughly how much the state that is kept and not yet reported adds to a commit, or 0. */
  unreportedBytes = 0;
  readonly #maker: StateMaker;
  readonly #owner: StateOwner;
  /** Once a whole session has been reported, the run makes no more patches. */
  #base: Buffer | undefined;
  #reportedBytes: Buffer;
  #peer: Peer | undefined;
  #state: OpenState | undefined;
  #hasChanged = false;

  constructor(owner: StateOwner & Borrower, batch: OpenBatch, connection: number, given: Buffer) {
    const base = isPatch(given) ? batch.bases?.get(connection) : undefined;
    this.#base = base && asBuffer(base);
    const bytes = this.#base ? applyPatch(this.#base, given) : given;
    this.bytes = this.#reportedBytes = bytes;
    this.reported = given;
    this.#owner = owner;
    this.fields = decodeSession(bytes);
    this.account = new StateAccount(batch.ledger, batch.header.protocol, this.#storedBytes, owner);
    this.#maker = batch.protocol;
  }

  get peer(): Peer {
    this.#peer ??= JSON.parse(this.fields.peer) as Peer;
    return this.#peer;
  }

  get hasState(): boolean {
    return this.#state?.hasKept === true || this.fields.state.length > 0;
  }

  get state(): OpenState {
    const { fields } = this;
    this.#state ??= new OpenState("conn.state", this.#maker, fields.deletedKeys ?? NO_KEYS, () =>
      withDefaults(this.state.borrow(this.#owner, fields.state), this.#maker, fields.deletedKeys ?? NO_KEYS),
    );
    return this.#state;
  }

  update(changes: Partial<Session>): void {
    Object.assign(this.fields, changes);
    this.#hasChanged = true;
  }

  /**
   * Throws if the state cannot be stored, or if it would grow a share that is full. Returns by how much it grows, which
   * is nothing unless the session `willBeStored`.
   */
  checkState(willBeStored: boolean, otherGrowth: number): number {
    const { account, bytes } = this;
    const state = this.#state;
    const walk = state?.stage();
    if (!willBeStored) return 0;
    if (!state || !walk)
      return account.isEmpty ? account.check(bytes.length, bytes.length, () => bytes.length, otherGrowth) : 0;
    const others = bytes.length + directoryBytesOf(this.fields) - this.fields.state.length;
    const measure = () => others + state.encodeStaged().length;
    return account.check(others + walk.leastBytes, others + walk.bytes, measure, otherGrowth);
  }

  keepState(growth: number): void {
    this.account.grow(growth);
    const mostBytes = this.#state?.keep();
    if (mostBytes === undefined) return;
    // A batch's bases are bounded already, so only what the state may have gained counts. Its bound allows two bytes a letter.
    const baseBytes = this.#base?.length ?? 0;
    this.unreportedBytes = Math.max(baseBytes * MOST_PATCHED, mostBytes - 2 * baseBytes);
  }

  /** Brings `bytes` and `reported` up to date. Returns whether they have changed since the last call. */
  report(): boolean {
    const bytes = this.encode();
    if (bytes === this.#reportedBytes) return false;
    const patch = this.#base && isOwedClose(this.fields) ? nextPatch(this.#base, this.reported, bytes) : undefined;
    if (!patch) this.#base = undefined;
    this.#reportedBytes = bytes;
    this.reported = patch ?? bytes;
    return true;
  }

  /** What the broker stores for the reaper, as of the last `report`. Empty if no close is owed. */
  record(protocol: string): Buffer {
    if (this.#base) return this.reported;
    return isOwedClose(this.fields) ? encodeRecord(protocol, this.reported) : NO_BYTES;
  }

  /** Says that `bytes` is being committed. Returns by how much the stored session grows. */
  noteStored(): number {
    this.unreportedBytes = 0;
    return this.account.noteStored(this.#storedBytes);
  }

  /** The connection has had its close, so its state need not go back to the gateway. */
  close(): void {
    this.#state = undefined;
    this.account.release();
    this.unreportedBytes = 0;
    this.update({ phase: "closed", state: NO_BYTES });
  }

  discardState(): void {
    this.#state?.discard();
  }

  /** Brings `bytes` up to date. */
  encode(): Buffer {
    const state = this.#state?.take();
    if (state) {
      const { deletedKeys } = this.state;
      const isSame = state.equals(this.fields.state) && deletedKeys === (this.fields.deletedKeys ?? NO_KEYS);
      if (!isSame) this.update({ state, deletedKeys });
    }
    if (this.#hasChanged) this.bytes = encodeSession(this.fields);
    this.#hasChanged = false;
    return this.bytes;
  }

  get #storedBytes(): number {
    return isOwedClose(this.fields) ? this.bytes.length + directoryBytesOf(this.fields) : 0;
  }
}
