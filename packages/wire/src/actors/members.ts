import { FORMAT, NO_BYTES, Reader, Writer } from "../bytes.ts";
import type { Login } from "../effects.ts";
import { connectionId } from "../ids.ts";

/** A connection that is attached to an actor, or waits to be. Its id is kept in two parts, since most are never asked for. */
export class Member implements Login {
  readonly at: number;
  readonly gateway: string;
  readonly number: number;
  isExclusive = false;
  /** Its `onAttach` has yet to run. While it `isHeld`, that waits for older members to close. */
  isJoining = false;
  isHeld = false;
  /** It is being closed, and gets no more deliveries. */
  isLeaving = false;
  /** Its transport sends nothing but responses, so it gets no deliveries. */
  answersOnly = false;
  /** Its gateway has noted that only the close is left behind its run of this batch. */
  lastRun: { batch: number; closeReason: string } | undefined;

  constructor(at: number, gateway: string, number: number) {
    this.at = at;
    this.gateway = gateway;
    this.number = number;
  }

  get connection(): string {
    return connectionId(this.gateway, this.number);
  }
}

const [EXCLUSIVE, JOINING, HELD, LEAVING, ANSWERS_ONLY] = [1, 2, 4, 8, 16];
/** Its time is written whole, since it is no count of milliseconds after that of the member before. */
const WHOLE_TIME = 32;
const LAST_RUN = 64;

/**
 * Members are kept apart from the record, so that a frame in a large room does not rewrite them. Every turn loads them,
 * so each takes only a few bytes: a gateway is named once, and a time is a step from the last.
 */
export function encodeMembers(members: readonly Member[]): Buffer {
  if (members.length === 0) return NO_BYTES;
  const writer = new Writer().uint(FORMAT);
  const gateways: string[] = [];
  let lastAt = 0;
  for (const { at, gateway, number, isExclusive, isJoining, isHeld, isLeaving, answersOnly, lastRun } of members) {
    const step = at - lastAt;
    const isStep = Number.isSafeInteger(step) && step >= 0 && lastAt + step === at;
    const phase =
      (isJoining ? JOINING : 0) | (isHeld ? HELD : 0) | (isLeaving ? LEAVING : 0) | (lastRun ? LAST_RUN : 0);
    writer.uint(phase | (isExclusive ? EXCLUSIVE : 0) | (answersOnly ? ANSWERS_ONLY : 0) | (isStep ? 0 : WHOLE_TIME));
    if (isStep) writer.uint(step);
    else writer.float(at);
    const place = gateways.indexOf(gateway);
    if (place < 0) writer.uint(gateways.push(gateway) - 1).string(gateway);
    else writer.uint(place);
    writer.uint(number);
    if (lastRun) writer.uint(lastRun.batch).string(lastRun.closeReason);
    lastAt = at;
  }
  return writer.finish();
}

export function decodeMembers(blob: Buffer): Member[] {
  const members: Member[] = [];
  if (blob.length === 0) return members;
  const gateways: string[] = [];
  for (let reader = new Reader(blob).format(), at = 0; !reader.isDone; ) {
    const flags = reader.uint();
    at = flags & WHOLE_TIME ? reader.float() : at + reader.uint();
    const place = reader.uint();
    const gateway = gateways[place] ?? reader.string();
    gateways[place] = gateway;
    const member = new Member(at, gateway, reader.uint());
    member.isExclusive = (flags & EXCLUSIVE) > 0;
    member.isJoining = (flags & JOINING) > 0;
    member.isHeld = (flags & HELD) > 0;
    member.isLeaving = (flags & LEAVING) > 0;
    member.answersOnly = (flags & ANSWERS_ONLY) > 0;
    if (flags & LAST_RUN) member.lastRun = { batch: reader.uint(), closeReason: reader.string() };
    members.push(member);
  }
  return members;
}
