import { type JobData, NO_NOTES } from "@halfsync/broker";
import {
  type BatchHeader,
  compareLogins,
  connectionId,
  decodeMembers,
  encodeMembers,
  type Login,
  Member,
  parseConnectionId,
  type Run,
} from "@halfsync/wire";
import type { Listing } from "../events/held-actor.ts";

/** The connections of an actor, oldest login first, and the rules of the exclusive hand-over. Most turns never read them. */
export class Members {
  readonly stored: Buffer;
  hasChanged = false;
  #decoded: Member[] | undefined;

  constructor(stored: Buffer) {
    this.stored = stored;
  }

  get isEmpty(): boolean {
    return (this.#decoded ?? this.stored).length === 0;
  }

  get ids(): string[] {
    return this.#all.map(({ connection }) => connection);
  }

  get isHandingOver(): boolean {
    return this.#all.some(({ isHeld }) => isHeld);
  }

  /** The connection that deliveries go to. */
  get newest(): string | undefined {
    return this.#all.findLast((each) => !each.isJoining && !each.isLeaving && !each.answersOnly)?.connection;
  }

  listed(listing?: Listing): string[] {
    const own = listing && this.#find(listing.connection);
    const isListed = (member: Member) => (member === own ? listing?.isListed : !member.isJoining);
    return this.#all.filter(isListed).map(({ connection }) => connection);
  }

  /**
   * Takes in a connection whose `onAttach` is due. An exclusive login replaces every earlier one, whichever came here
   * first, and waits until those have closed. Returns the connections to close, and whether this one must wait.
   */
  admit(login: Login & Pick<Member, "answersOnly">, isExclusive: boolean): { replaced: string[]; mustWait: boolean } {
    const all = this.#all;
    let member = this.#find(login.connection);
    let replaced: Member[] = [];
    if (!member) {
      const { gateway, number } = parseConnectionId(login.connection);
      member = new Member(login.at, gateway, number);
      member.isExclusive = isExclusive;
      member.answersOnly = login.answersOnly;
      member.isJoining = true;
      const place = all.findLastIndex((each) => compareLogins(each, login) < 0) + 1;
      if (isExclusive) replaced = all.slice(0, place).filter(({ isLeaving }) => !isLeaving);
      if (all.slice(place).some((later) => later.isExclusive)) replaced.push(member);
      all.splice(place, 0, member);
    }
    for (const each of replaced) each.isLeaving = true;
    member.isHeld = isExclusive && member !== all[0];
    this.hasChanged = true;
    return { replaced: replaced.map(({ connection }) => connection), mustWait: member.isHeld };
  }

  /** Returns whether it is there to stay. */
  join(connection: string): boolean {
    const member = this.#find(connection);
    if (!member) return false;
    member.isJoining = false;
    this.hasChanged = true;
    return !member.isLeaving;
  }

  hasJoined(connection: string): boolean {
    return this.#find(connection)?.isJoining === false;
  }

  isLeaving(connection: string): boolean {
    return this.#find(connection)?.isLeaving === true;
  }

  markLeaving(connection: string): void {
    const member = this.#find(connection);
    if (!member || member.isLeaving) return;
    member.isLeaving = this.hasChanged = true;
  }

  markLastRun(connection: string, lastRun: Member["lastRun"]): void {
    const member = this.#find(connection);
    if (!member) return;
    member.lastRun = lastRun;
    this.hasChanged = true;
  }

  /** What a job would say of this run. */
  notesOn({ gateway, number: batch }: BatchHeader, { connection }: Run): JobData["notes"] {
    const { lastRun } = this.#find(connectionId(gateway, connection)) ?? {};
    if (lastRun?.batch !== batch) return NO_NOTES;
    return { [connection]: { hasEnded: true, bytesBehind: 0, closeReason: lastRun.closeReason } };
  }

  /** Returns the connection that has waited for this, if any. */
  remove(connection: string): string | undefined {
    const [all, member] = [this.#all, this.#find(connection)];
    if (!member) return undefined;
    all.splice(all.indexOf(member), 1);
    this.hasChanged = true;
    const [first] = all;
    if (!first?.isHeld) return undefined;
    first.isHeld = false;
    return first.connection;
  }

  encode(): Buffer {
    return encodeMembers(this.#all);
  }

  get #all(): Member[] {
    this.#decoded ??= decodeMembers(this.stored);
    return this.#decoded;
  }

  #find(connection: string): Member | undefined {
    const { gateway, number } = parseConnectionId(connection);
    return this.#all.findLast((each) => each.number === number && each.gateway === gateway);
  }
}
