import assert from "node:assert/strict";
import { test } from "node:test";
import { fixedSize, lines } from "@halfsync/codecs";
import { Splitter } from "@halfsync/codecs/splitter";
import * as fc from "fast-check";
import { eventsOf } from "../../../tests/harness/segments.ts";
import { eventSegment, segmentsAfter } from "./batch.ts";
import { lateBytesAfter, splitAgain, unfinishedSegments, unsplit } from "./mode-switch.ts";

const MOST = 1000;
const FRAMINGS = [
  { codec: lines({ end: "any" }), frame: /^[^\r\n]*(\r[\n\0]?|\n)/ },
  { codec: lines(), frame: /^[^\n]*\n/ },
  { codec: fixedSize(3), frame: /^.{3}/s },
];
const framing = fc.constantFrom(...FRAMINGS);
const text = fc.string({ unit: fc.constantFrom("a", "\r", "\n", "\0"), minLength: 1, maxLength: 6 });
/** What a gateway gets: reads, and timers between them. */
const arrivals = fc.array(fc.option(text, { nil: "timer" }), { maxLength: 12 });

function arrive(splitter, arrived) {
  return arrived.flatMap((each, at) => {
    if (each === "timer") return eventSegment("timer", at, String(at));
    const cut = splitter.push(Buffer.from(each));
    return cut ? { kind: "frame", at, bytes: cut.bytes, bounds: cut.bounds } : [];
  });
}

/** What the codec makes of these bytes when they come in one piece, with no switch. */
function decodeWhole({ codec, frame }, stream, hasEnded) {
  const frames = [];
  for (let match = frame.exec(stream); match; match = frame.exec(stream)) {
    frames.push(match[0]);
    stream = stream.slice(match[0].length);
  }
  const isLast = hasEnded && stream !== "" && codec.isLastFrame(Buffer.from(stream));
  return { messages: decode(codec, isLast ? [...frames, stream] : frames), unfinished: isLast ? "" : stream };
}

const isFrame = ({ kind }) => kind === "frame";
const decode = (codec, frames) => frames.map((frame) => String(codec.decodeAt(Buffer.from(frame), 0, frame.length)));

/** Checks the property for a stream that is cut anywhere, whose first frame switches mode. */
function holdsAfterSwitch(check) {
  const property = fc.property(
    framing,
    framing,
    arrivals,
    arrivals,
    fc.boolean(),
    (from, to, early, late, hasEnded) => {
      const splitter = new Splitter(from.codec, MOST);
      const segments = arrive(splitter, early);
      const index = segments.findIndex(isFrame);
      fc.pre(index >= 0);
      const { bytes, bounds } = segments[index];
      const behind = [...segmentsAfter(segments.slice(index), 1), ...unfinishedSegments(splitter, early.length)];
      const lateBytes = lateBytesAfter(from.codec, bytes[bounds[1] - 1]);
      const next = { codec: to.codec, maxFrameBytes: MOST, lateBytes, hasEnded };
      check({ from, to, early, late: hasEnded ? [] : late, behind, next });
    },
  );
  return fc.assert(property, { seed: 1, numRuns: 2000 });
}

test("the new codec reads exactly the bytes behind the frame that switched, however and whenever they arrive", async () => {
  await holdsAfterSwitch(({ from, to, early, late, behind, next }) => {
    const stream = [...early, ...late].filter((each) => each !== "timer").join("");
    const { segments, splitter } = splitAgain(behind, next);
    const frames = eventsOf([...segments, ...arrive(splitter, late)].filter(isFrame));
    assert.deepEqual(
      { messages: decode(to.codec, frames), unfinished: splitter.rest.toString() },
      decodeWhole(to, stream.replace(from.frame, ""), next.hasEnded),
    );
  });
});

test("other events stay themselves, and keep their places among the reads", async () => {
  await holdsAfterSwitch(({ behind, next }) => {
    const { segments } = splitAgain(behind, { ...next, hasEnded: false });
    const [before, after] = [behind, segments].map((each) => each.filter((segment) => !isFrame(segment)));
    assert.ok(before.length === after.length && before.every((segment, index) => segment === after[index]));
    assert.ok(segments.every(({ at }, index) => index === 0 || at > segments[index - 1].at));
  });
});

test("it makes no difference whether the reaper has unsplit the bytes first", async () => {
  await holdsAfterSwitch(({ behind, next }) => {
    const reaped = splitAgain(unsplit(behind, next.lateBytes), { ...next, lateBytes: undefined });
    const direct = splitAgain(behind, next);
    assert.deepEqual([reaped.segments, reaped.splitter.rest], [direct.segments, direct.splitter.rest]);
  });
});

test("a codec that throws when it is asked has no late bytes", () => {
  assert.equal(lateBytesAfter({ ...lines(), extendsTerminator: () => assert.fail("a mistake") }, 13), undefined);
});
