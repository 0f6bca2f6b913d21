import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { BatchWriter, countEvents, decodeBatch, EVENT_KINDS, encodeBatch } from "./batch.ts";
import { Reader, Writer } from "./bytes.ts";
import { decodeEntry, encodeEntry } from "./effects.ts";
import { connectionId, parseConnectionId, randomId } from "./ids.ts";
import { eachMessage, MessagesBuilder } from "./messages.ts";
import { eachParkedEvent, tailRecord } from "./parked.ts";
import { checkpointField, crashField, finishedField, readProgress } from "./progress.ts";
import { decodeRecord, decodeSession, encodeRecord, encodeSession, newSession } from "./session.ts";

const holds = (...args) => fc.assert(fc.property(...args), { seed: 1, numRuns: 300 });
const record = (shape) => fc.record(shape, { noNullPrototype: true });
const bytes = fc.uint8Array({ maxLength: 300 }).map((array) => Buffer.from(array));
const text = fc.string({ unit: "binary" });
const uint = fc.maxSafeNat();
const time = fc.double({ noNaN: true });

const segment = fc
  .tuple(fc.constantFrom(...EVENT_KINDS), time, fc.array(fc.tuple(bytes, bytes), { minLength: 1, maxLength: 5 }))
  .map(([kind, at, fillersAndFrames]) => {
    let offset = 0;
    const bounds = fillersAndFrames.flat().map((piece) => {
      offset += piece.length;
      return offset;
    });
    return { kind, at, bytes: Buffer.concat(fillersAndFrames.flat()), bounds };
  });
const run = record({ connection: uint, first: uint, session: bytes, segments: fc.array(segment, { maxLength: 4 }) });
const batch = record({ gateway: text, number: uint, protocol: text, runs: fc.array(run, { maxLength: 4 }) });

const payloads = (segments) =>
  segments.flatMap(({ bytes, bounds }) =>
    bounds.flatMap((start, at) => (at % 2 ? [] : [bytes.subarray(start, bounds[at + 1])])),
  );

test("a batch comes back as it was", async () => {
  await holds(batch, (given) => assert.deepEqual(decodeBatch(encodeBatch(given)), given));
});

test("a run may stop after any of its events", async () => {
  await holds(run, fc.nat(), ({ segments }, anyNumber) => {
    const count = anyNumber % (countEvents(segments) + 1);
    const writer = new BatchWriter({ gateway: "g", number: 1, protocol: "p" });
    writer.run(1, 0, "", segments, count);
    assert.deepEqual(payloads(decodeBatch(writer.finish()).runs[0].segments), payloads(segments).slice(0, count));
  });
});

test("a batch that is cut inside a run, or is of another format, is refused", async () => {
  await holds(run, (given) => {
    const blob = encodeBatch({ gateway: "g", number: 1, protocol: "p", runs: [given] });
    assert.throws(() => decodeBatch(blob.subarray(0, -1)), { code: "HS_BAD_FORMAT" });
    assert.throws(() => decodeBatch(blob.fill(2, 0, 1)), /Format 2/);
  });
});

test("writers may nest, and outgrow their scratch memory", () => {
  const large = Buffer.alloc(3 * 2 ** 20, 7);
  const outer = new Writer().string("before");
  const reader = new Reader(outer.bytes(new Writer().bytes(large).finish()).string("after").finish());
  assert.deepEqual([reader.string(), new Reader(reader.bytes()).bytes(), reader.string()], ["before", large, "after"]);
});

test("encoded messages are one stream of terminated messages, and can be taken apart again", async () => {
  await holds(
    fc.array(fc.oneof(text, bytes), { minLength: 1 }),
    fc.constantFrom("", "\r\n", "§"),
    (messages, terminator) => {
      const builder = new MessagesBuilder(terminator, true);
      for (const message of messages) builder.add(message);
      const effects = [
        { op: "join", group: terminator },
        { op: "send", to: { protocol: "p", users: ["u"] }, messages: builder },
      ];
      const report = { connection: 7, reached: 9, isFinished: true, session: Buffer.of(1), effects };
      const entry = decodeEntry(encodeEntry({ batch: 3, busyMs: 0.5, units: 2, runs: [report] }));

      const { messages: decoded } = entry.runs[0].effects[1];
      const expected = { ...report, effects: [effects[0], { ...effects[1], messages: decoded }] };
      assert.deepEqual(entry, { batch: 3, busyMs: 0.5, units: 2, runs: [expected] });
      assert.deepEqual(
        decoded.bytes,
        Buffer.concat(messages.flatMap((each) => [Buffer.from(each), Buffer.from(terminator)])),
      );
      assert.deepEqual(
        [...eachMessage(decoded)],
        messages.map((each) => ({ bytes: Buffer.from(each), isText: typeof each === "string" })),
      );
    },
  );
});

test("a session and its record come back as they were", async () => {
  const session = record({
    phase: fc.constantFrom("new", "open", "closing", "failed", "refused", "closed"),
    transport: fc.constantFrom("tcp", "websocket", "http", "sse", "udp"),
    mode: fc.constantFrom("default", "data"),
    cuts: uint,
    user: text,
    isExclusive: fc.boolean(),
    peer: text,
    state: bytes,
  });
  await holds(session, text, (given, protocol) => {
    const stored = decodeRecord(encodeRecord(protocol, encodeSession(given)));
    assert.deepEqual([stored.protocol, decodeSession(stored.session)], [protocol, given]);
  });
});

test("a session's optional fields come back, and take no room while they are unset", async () => {
  const plain = newSession("tcp", { address: "::1", port: 1 });
  assert.deepEqual(encodeSession({ ...plain, cutAt: 0, isUndecodable: false }), encodeSession(plain));
  await holds(fc.oneof(fc.constant(0), uint), fc.boolean(), (cutAt, isUndecodable) => {
    const given = { ...plain, cutAt, isUndecodable };
    assert.deepEqual({ cutAt: 0, isUndecodable: false, ...decodeSession(encodeSession(given)) }, given);
  });
});

test("a progress record comes back as it was", async () => {
  await holds(
    record({
      reached: uint,
      attempts: uint,
      crashes: uint,
      session: bytes,
      failingMs: time,
      waitMs: time,
      resplit: fc.array(segment, { maxLength: 3 }),
    }),
    (checkpoint) => {
      const finished = Uint8Array.of(0, 1, 0);
      const culprit = { run: 2, offset: 1, attempt: 4, cause: "timeout" };
      const progress = readProgress(3, [finishedField(finished), checkpointField(2, checkpoint), crashField(culprit)]);
      assert.deepEqual(progress, { finished, checkpoints: new Map([[2, checkpoint]]), crash: { culprit } });
    },
  );
});

test("a checkpoint that ends at its session, as an earlier release's does, has no wait and no new split", () => {
  const blob = new Writer().uint(5).uint(2).uint(1).float(123).bytes(Buffer.of(7)).finish();
  const expected = { reached: 5, attempts: 2, crashes: 1, session: Buffer.of(7), failingMs: 0, waitMs: 0, resplit: [] };
  assert.deepEqual(readProgress(1, [["run-0", blob]]).checkpoints.get(0), expected);
});

test("a tail's record gives back each of its frames, with its own id, size and time", async () => {
  await holds(fc.array(segment, { minLength: 1, maxLength: 4 }), fc.nat(), fc.nat(), (segments, first, anyNumber) => {
    const count = 1 + (anyNumber % countEvents(segments));
    const tail = tailRecord({ connection: "g-1" }, first, segments, count);
    const times = segments.flatMap(({ at, bounds }) => Array(bounds.length / 2).fill(at));
    const expected = payloads(segments)
      .slice(0, count)
      .map((payload, at) => {
        const own = { id: `g-1.${first + at}`, number: first + at, size: payload.length, receivedAt: times[at] };
        return { summary: { connection: "g-1", ...own }, payload, session: Buffer.of(1) };
      });
    assert.deepEqual([tail.summary.id, tail.summary.count], [`g-1.${first}`, count]);
    assert.deepEqual([...eachParkedEvent({ ...tail, session: Buffer.of(1) })], expected);
  });
});

test("a connection has one id, and other text names no gateway", () => {
  const gateway = randomId();
  assert.deepEqual(parseConnectionId(connectionId(gateway, 12)), { gateway, number: 12 });
  for (const id of ["", "*", `${gateway}-012`, `${gateway},x-1`]) assert.equal(parseConnectionId(id).gateway, "");
});
