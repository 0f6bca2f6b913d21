import assert from "node:assert/strict";
import { test } from "node:test";
import * as codecs from "./index.ts";
import { Splitter } from "./splitter.ts";

const { blankLineTerminated, defineCodec, delimited, dotTerminated, fixedSize, jsonLines, lengthPrefixed } = codecs;
const { lines, raw, syslog, text } = codecs;
const MIB = 2 ** 20;
const bytes = (latin1) => Buffer.from(latin1, "latin1");
const splitting = (split) => defineCodec({ split, decode: String, encode: String });

test("a length of 4 GiB breaks the stream after the earlier frames, with nothing allocated for it", () => {
  const splitter = new Splitter(lengthPrefixed({ size: 4 }), MIB);
  assert.deepEqual(splitter.push(bytes("\0\0\0\x01a\xff\xff\xff\xffb")).bounds, [0, 5]);
  assert.equal(splitter.fault, "a frame is longer than maxFrameBytes (1048576)");
  assert.equal(splitter.rest.buffer.byteLength, 5);
});

test("a length within the limit allocates only for what arrives", () => {
  const splitter = new Splitter(lengthPrefixed({ size: 4 }), MIB);
  for (const chunk of ["\0\x10\0\0", "ab"]) splitter.push(bytes(chunk));
  assert.equal(splitter.fault, undefined);
  assert.ok(splitter.rest.buffer.byteLength <= 2 * splitter.held);
});

test("a line past the limit breaks the stream after the earlier frames, whether or not it ends", () => {
  for (const ending of ["", "\r\n"]) {
    const splitter = new Splitter(lines(), 4);
    assert.deepEqual(splitter.push(bytes(`1234\r\n1234567${ending}`)).bounds, [0, 6]);
    assert.match(splitter.fault, /maxFrameBytes \(4\)/);
    assert.equal(splitter.end(), undefined);
  }
});

test("a length that cannot be right breaks the stream", () => {
  const cases = [
    [lengthPrefixed({ size: 4, format: "ascii" }), "0x", /not a digit/],
    [lengthPrefixed({ size: "varint" }), "\x80\x80\x80\x80\x80", /past 5 bytes/],
    [lengthPrefixed({ size: 2, adjust: -2 }), "\0\x01", /less than 2/],
    [lengthPrefixed({ size: 8 }), "\xff".repeat(8), /maxFrameBytes/],
    [syslog(), "999999999 <13>", /maxFrameBytes/],
    [syslog({ framing: "counted" }), "<13>", /no count/],
  ];
  for (const [codec, stream, fault] of cases) {
    const splitter = new Splitter(codec, MIB);
    assert.equal(splitter.push(bytes(stream)), undefined);
    assert.match(splitter.fault, fault);
  }
});

test("a codec that takes whatever has arrived gets a large read in pieces that fit", () => {
  const splitter = new Splitter(
    splitting((arrived) => arrived.length),
    4,
  );
  assert.deepEqual(splitter.push(bytes("0123456789")).bounds, [0, 4, 4, 8, 8, 10]);
  assert.equal(splitter.fault, undefined);
});

test("a codec that throws or makes no progress breaks its stream, and the payload is not quoted", () => {
  const throwing = (arrived) => {
    throw new RangeError(`cannot read ${arrived}`);
  };
  const stuck = [0, -1, 0.5, Number.NaN, { skip: 0 }].map((answer) => [() => answer, /no progress/]);
  for (const [split, fault] of [[throwing, /threw RangeError at .*splitter\.test\.ts/], ...stuck]) {
    const splitter = new Splitter(splitting(split), MIB);
    assert.equal(splitter.push(bytes("secret\n    at secret")), undefined);
    assert.match(splitter.fault, fault);
    assert.doesNotMatch(splitter.fault, /secret/);
  }
});

test("DATA, the body and QUIT in one write can each be split by their own codec", () => {
  let rest = bytes("DATA\r\nQUIT\r\n..\r\n.\r\nQUIT\r\n");
  const messages = [lines(), dotTerminated(), lines()].map((codec) => {
    const cut = new Splitter(codec, MIB).push(rest);
    const [start, end] = cut.bounds;
    rest = rest.subarray(end);
    return String(codec.decodeAt(cut.bytes, start, end));
  });
  assert.deepEqual(messages, ["DATA", "QUIT\r\n.\r\n", "QUIT"]);
});

/** Splits `stream` in reads of `size`, and fails as soon as the bytes looked at or copied pass 8 times its length. */
function countFramesInLinearWork(codec, stream, size) {
  let budget = 8 * stream.length;
  const spend = (work) => {
    budget -= work;
    assert.ok(budget >= 0);
  };
  const metered = (buffer) =>
    new Proxy(buffer, {
      get(_, key) {
        if (key === "length") return buffer.length;
        spend(1);
        if (key === "indexOf") {
          return (needle, from = 0) => {
            const at = buffer.indexOf(needle, from);
            spend((at < 0 ? buffer.length : at) - from);
            return at;
          };
        }
        if (typeof buffer[key] !== "function") return buffer[key];
        assert.ok(key === "readUInt8" || key === "toString", `the work of ${key} is not counted`);
        return (...args) => {
          const result = buffer[key](...args);
          spend(result.length ?? 0);
          return result;
        };
      },
    });
  const splitAt = (buffer, start, scanned) => codec.splitAt(metered(buffer), start, scanned);
  const splitter = new Splitter({ ...codec, splitAt }, MIB);
  let [frames, store] = [0, undefined];
  for (let at = 0; at < stream.length; at += size) {
    frames += (splitter.push(stream.subarray(at, at + size))?.bounds.length ?? 0) / 2;
    if (splitter.rest.buffer !== store) spend(splitter.held);
    store = splitter.rest.buffer;
  }
  assert.deepEqual([splitter.fault, splitter.held], [undefined, 0]);
  return frames;
}

const READ_BYTES = 16;
const filled = (pattern) => Buffer.alloc(MIB, pattern).toString();
const written = (codec, message) => [codec, Buffer.concat([codec.encode(message), codec.terminator].map(bytes))];
const large = {
  lines: written(lines(), filled("a\r")),
  "lines with any end": written(lines({ end: "any" }), filled("a")),
  "false starts, then a frame": [delimited({ start: "<", end: ">" }), bytes(`${filled("<<aa")}>`)],
  jsonLines: written(jsonLines(), filled("a").slice(2)),
  blankLineTerminated: written(blankLineTerminated(), filled("abcde\r\n")),
  "syslog, counted": written(syslog(), filled("<13>")),
  "syslog, terminated": [syslog(), bytes(`${filled("<13>")}\n`)],
  delimited: written(delimited({ start: "<", end: "aab" }), filled("a")),
  lengthPrefixed: written(lengthPrefixed({ size: "varint" }), filled("a")),
  fixedSize: written(fixedSize(MIB), filled("a")),
  dotTerminated: written(dotTerminated(), filled("a.\r\n")),
  "filler, then a frame": [delimited({ start: "<!", end: ">" }), bytes(`${filled("<aaa")}<!>`)],
};

for (const [name, [codec, stream]] of Object.entries(large)) {
  test(`1 MiB, a few bytes at a time, is linear: ${name}`, () => {
    assert.equal(countFramesInLinearWork(codec, stream, READ_BYTES), 1);
  });
}

test("1 MiB, a few bytes at a time, is linear: raw and text", () => {
  for (const codec of [raw(), text()]) {
    assert.equal(countFramesInLinearWork(codec, Buffer.from(filled("é")), READ_BYTES), MIB / READ_BYTES);
  }
});

test("one read of false starts, or of frames that have lost their ends, is linear", () => {
  const codec = delimited({ start: "<!", end: "/>" });
  for (const junk of ["<!", "<!a/", "<!<a/"]) {
    assert.equal(countFramesInLinearWork(codec, bytes(`${junk.repeat(10_000)}<!a/>`), MIB), 1);
  }
});

test("one read of many frames is linear, whichever terminator syslog's sender uses", () => {
  for (const frame of ["<13>a\n", "<13>a\0"]) {
    assert.equal(countFramesInLinearWork(syslog(), bytes(frame.repeat(10_000)), MIB), 10_000);
  }
});
