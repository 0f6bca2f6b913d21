import assert from "node:assert/strict";
import { test } from "node:test";
import { fixedSize, lines } from "@halfsync/codecs";
import { traceOfSegment } from "@halfsync/wire";
import * as fc from "fast-check";
import { eventsOf } from "../../../../tests/harness/segments.ts";
import { Inbox } from "./inbox.ts";

const FRAMINGS = [
  { codec: lines(), frame: /^[^\n]*\n/ },
  { codec: fixedSize(3), frame: /^.{3}/s },
];

const isFrame = (event) => !event.startsWith("<");

/** An inbox as a list of events in words, and the text that is not yet a frame. */
class Model {
  events = [];
  partial = "";
  first = 0;
  framing = FRAMINGS[0];

  read(text) {
    this.partial += text;
    for (let match = this.framing.frame.exec(this.partial); match; match = this.framing.frame.exec(this.partial)) {
      this.events.push(match[0]);
      this.partial = this.partial.slice(match[0].length);
    }
  }
}

const STEPS = {
  read(inbox, model, { text }) {
    const before = model.events.length;
    model.read(text);
    assert.equal(inbox.read(Buffer.from(text), 0), model.events.length - before);
  },
  addTimer(inbox, model, { name }) {
    if (model.events.includes(`<timer ${name}>`)) return;
    inbox.add("timer", 0, name);
    model.events.push(`<timer ${name}>`);
  },
  withdrawTimer(inbox, model, { name }) {
    inbox.withdrawTimer(name);
    model.events = model.events.filter((event) => event !== `<timer ${name}>`);
  },
  commit(inbox, model, { number }) {
    const { segments, events } = inbox.nextRun(number, 3 * number);
    const run = eventsOf(segments).slice(0, events);
    assert.ok(events <= number && events >= Math.min(1, model.events.length));
    assert.ok(run.slice(1).every(isFrame), "a timer begins its run");
    assert.deepEqual(run, model.events.splice(0, events));
    model.first += events;
    inbox.dropUpTo(model.first);
  },
  resplit(inbox, model, { number }) {
    const { events, partial } = model;
    Object.assign(model, { events: [], partial: "", framing: FRAMINGS[number % 2] });
    for (const event of [...events, partial]) {
      if (isFrame(event)) model.read(event);
      else model.events.push(event);
    }
    assert.equal(inbox.resplit(model.framing.codec), model.events.length - events.length);
  },
  discardFrames(inbox, model) {
    assert.equal(inbox.discardFrames(), model.events.filter(isFrame).length);
    Object.assign(model, { events: model.events.filter((event) => !isFrame(event)), partial: "" });
  },
};

const step = fc.record({
  kind: fc.constantFrom("read", "read", "addTimer", "commit", ...Object.keys(STEPS)),
  text: fc.string({ unit: fc.constantFrom("a", "b", "\n"), minLength: 1 }),
  name: fc.constantFrom("x", "y", "z"),
  number: fc.integer({ min: 1, max: 6 }),
});

test("an inbox holds what a plain list would, and takes no memory once it is empty", async () => {
  const property = fc.property(fc.array(step, { maxLength: 60, size: "max" }), (steps) => {
    const [inbox, model] = [new Inbox(FRAMINGS[0].codec, 10_000, () => {}), new Model()];
    for (const each of steps) {
      STEPS[each.kind](inbox, model, each);
      assert.deepEqual(
        [eventsOf(inbox.segments), inbox.count, inbox.first, inbox.partial],
        [model.events, model.events.length, model.first, model.partial.length],
      );
      assert.ok(inbox.size >= model.events.filter(isFrame).join("").length);
      if (inbox.segments.length === 0) assert.equal(inbox.size, 0);
    }
    inbox.dropUpTo(inbox.first + inbox.count);
    inbox.dropFiller();
    assert.deepEqual([inbox.count, inbox.size, inbox.segments], [0, 0, []]);
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});

test("a message's trace stays apart from it, also after a switch of mode", () => {
  const inbox = new Inbox(lines(), 100, assert.fail);
  inbox.addMessage(Buffer.from("body"), 0, "trace");
  inbox.rejudge(fixedSize(4));
  const [segment] = inbox.segments;
  assert.deepEqual([segment.bytes.subarray(...segment.bounds).toString(), traceOfSegment(segment)], ["body", "trace"]);
  inbox.dropUpTo(1);
  assert.deepEqual([inbox.count, inbox.size], [0, 0]);
});

test("the LF of a CRLF that was cut is no part of a later mode, after two switches too, but a second LF is", () => {
  for (const readsBefore of [0, 1, 2]) {
    const inbox = new Inbox(lines({ end: "any" }), 100, assert.fail);
    const reads = ["\n", "\nab"].map((text) => Buffer.from(text));
    inbox.read(Buffer.from("switch\r"), 0);
    inbox.add("timer", 0, "switches");
    for (const bytes of reads.slice(0, readsBefore)) inbox.read(bytes, 0);
    inbox.dropUpTo(1);
    inbox.resplit(readsBefore === 2 ? lines() : lines({ end: "any" }));
    inbox.resplit(fixedSize(3));
    for (const bytes of reads.slice(readsBefore)) inbox.read(bytes, 0);
    assert.deepEqual(eventsOf(inbox.segments).filter(isFrame), ["\nab"], `${readsBefore} reads before the switch`);
  }
});
