import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { frame } from "../../../../../tests/transports/clients.ts";
import { MessageReader } from "./reader.ts";

function open() {
  const lengths = [];
  const listener = { onMessage: (bytes) => lengths.push(bytes.length), onPing() {}, onPong() {} };
  return { lengths, reader: new MessageReader(listener, 2 ** 20) };
}

/** A frame with a 16-bit length. `frame` writes only lengths of 7 or 64 bits. */
const mediumFrame = (first, length) =>
  Buffer.concat([Buffer.of(first, 0xfe, length >> 8, length & 0xff, 0, 0, 0, 0), Buffer.alloc(length)]);

test("a reader holds something exactly while a message or a frame is unfinished, however the bytes are cut", async () => {
  const fragment = fc.record({ length: fc.nat(300), isMedium: fc.boolean(), hasPing: fc.boolean() });
  const messages = fc.array(fc.array(fragment, { minLength: 1, maxLength: 4 }), { maxLength: 5 });
  const property = fc.property(messages, fc.integer({ min: 1, max: 700 }), (messages, readLength) => {
    const { reader, lengths } = open();
    const idleAt = new Set();
    let stream = Buffer.alloc(0);
    for (const fragments of messages) {
      for (const [index, { length, isMedium, hasPing }] of fragments.entries()) {
        if (hasPing) stream = Buffer.concat([stream, frame(0x89, "ping")]);
        if (index === 0) idleAt.add(stream.length);
        const first = (index === fragments.length - 1 ? 0x80 : 0) | (index === 0 ? 2 : 0);
        stream = Buffer.concat([stream, isMedium ? mediumFrame(first, length) : frame(first, Buffer.alloc(length))]);
      }
      idleAt.add(stream.length);
    }
    for (let at = 0; at < stream.length; at += readLength) {
      const end = Math.min(at + readLength, stream.length);
      reader.receive(stream.subarray(at, end));
      assert.equal(reader.held === 0, idleAt.has(end));
    }
    const total = (fragments) => fragments.reduce((sum, { length }) => sum + length, 0);
    assert.deepEqual(lengths, messages.map(total));
  });
  await fc.assert(property, { seed: 1 });
});

test("a reader counts what has arrived, not what a header claims, and tiny fragments at their real cost", () => {
  const large = open().reader;
  large.receive(frame(0x82, Buffer.alloc(1000), 2 ** 20));
  assert.ok(large.held > 1000 && large.held < 2000);

  const tiny = open().reader;
  tiny.receive(Buffer.concat([frame(0x02, "x"), ...Array(999).fill(frame(0x00, "x"))]));
  assert.ok(tiny.held > 100_000);
});
