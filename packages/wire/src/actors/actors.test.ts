import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { decodeSession, encodeSession, newSession } from "../session.ts";
import { decodeMembers, encodeMembers, Member } from "./members.ts";
import { eachActorOp, encodeActorOps } from "./ops.ts";
import { decodeActorRecord, encodeActorRecord, mailToLoad } from "./record.ts";
import { decodeTurnInputs, encodeTurnInputs } from "./turn-input.ts";

const SEEDED = { seed: 20270102, numRuns: 200 };
const text = fc.string({ unit: "grapheme" });
const bytes = fc.uint8Array().map((each) => Buffer.from(each));
const time = fc.double({ noNaN: true });
const record = (fields) => fc.record(fields, { noNullPrototype: true });
const optional = (each) => fc.option(each, { nil: undefined });
const mapOf = (value) => fc.array(fc.tuple(text, value)).map((entries) => new Map(entries));
const retry = record({ attempts: fc.nat(), crashes: fc.nat(), failingMs: fc.nat(), at: fc.nat(), waitMs: fc.nat() });

test("an actor's record comes back as it was, and the broker can read how much mail to load", async () => {
  const offer = record({ id: text, connection: text, sentAt: fc.nat(), timesSent: fc.nat() });
  const records = record({
    mailToLoad: fc.nat(),
    state: bytes,
    stateVersion: fc.nat(),
    isTouched: fc.boolean(),
    deletedKeys: fc.array(text),
    epoch: time,
    usedAt: time,
    wakeAt: time,
    timers: mapOf(record({ dueAt: time, tag: fc.maxSafeNat(), retry: optional(retry) })),
    held: mapOf(retry),
    mail: optional(record({ last: fc.nat(), cancelledUpTo: fc.nat(), offers: fc.array(offer) })),
    ttlMs: time,
    clearing: optional(record({ why: text, count: fc.nat() })),
    erased: fc.array(text),
  });
  const holds = (each) => {
    assert.deepEqual(decodeActorRecord(encodeActorRecord(each)), each);
    assert.equal(mailToLoad(encodeActorRecord(each)), each.mailToLoad);
  };
  await fc.assert(fc.property(records, holds), SEEDED);
});

test("members come back as they were, whatever their times", async () => {
  const flags = ["isExclusive", "isJoining", "isHeld", "isLeaving", "answersOnly"];
  const member = fc
    .tuple(
      fc.oneof(
        fc.integer(),
        fc.maxSafeNat(),
        fc.integer().map((at) => at / 8),
      ),
      fc.constantFrom("a", "b", "0123456789abc"),
      fc.maxSafeNat(),
      record(Object.fromEntries(flags.map((flag) => [flag, fc.boolean()]))),
      optional(record({ batch: fc.maxSafeNat(), closeReason: text })),
    )
    .map(([at, gateway, number, set, lastRun]) => Object.assign(new Member(at, gateway, number), set, { lastRun }));
  await fc.assert(
    fc.property(fc.array(member), (each) => assert.deepEqual(decodeMembers(encodeMembers(each)), each)),
    SEEDED,
  );
});

test("a room's members take a few bytes each", () => {
  const at = (index) => Date.UTC(2027, 0) + 1000 * index;
  const members = Array.from({ length: 1000 }, (_, index) => new Member(at(index), `gateway${index % 8}`, 1e6 + index));
  assert.ok(encodeMembers(members).length < 8 * members.length);
});

test("ops come back as they were", async () => {
  const ops = fc.array(fc.tuple(fc.constantFrom("select", "addMail"), text, bytes, time, time));
  await fc.assert(
    fc.property(ops, (each) => assert.deepEqual([...eachActorOp(encodeActorOps(each))], each)),
    SEEDED,
  );
});

test("the inputs of turns come back as they were", async () => {
  const message = record({ id: text, number: time, expiresAt: time, blob: bytes });
  const mail = record({ messages: fc.array(message), expired: fc.array(text), nextExpiry: time });
  const items = fc.array(record({ blob: bytes, events: fc.array(bytes) }));
  const inputs = fc.array(record({ name: text, record: bytes, members: bytes, items, mail: optional(mail) }), {
    maxLength: 3,
  });
  await fc.assert(
    fc.property(inputs, (each) => assert.deepEqual(decodeTurnInputs(encodeTurnInputs(each)), each)),
    SEEDED,
  );
});

test("a session keeps its attachment, its deleted keys and what it waits for", async () => {
  const attachment = record({ actor: text, at: time, isExclusive: fc.boolean(), epoch: time });
  const holds = (fields) =>
    assert.partialDeepStrictEqual(
      decodeSession(encodeSession({ ...newSession("tcp", { address: "", port: 0 }), ...fields })),
      fields,
    );
  await fc.assert(
    fc.property(
      record({ attachment, deletedKeys: fc.array(text, { minLength: 1 }), waitsFor: text.filter(Boolean) }),
      holds,
    ),
    SEEDED,
  );
});
