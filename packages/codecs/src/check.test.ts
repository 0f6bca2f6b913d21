import assert from "node:assert/strict";
import { test } from "node:test";
import { checkCodec } from "./check.ts";
import { defineCodec, delimited, lengthPrefixed, lines, raw } from "./index.ts";

const splitting = (split) => defineCodec({ split, decode: String, encode: (text) => text });
const pastCrlf = (at) => (at < 0 ? undefined : at + 2);

test("checkCodec finds a marker that is missed when a read ends inside it, and names the cut", () => {
  const codec = splitting((bytes, scanned) => pastCrlf(bytes.indexOf("\r\n", scanned)));
  assert.throws(() => checkCodec(codec, { messages: ["ab\r\n"] }), /cut at \[ 3 \]: '61620d0a'/);
});

test("checkCodec finds a split that reads past what has arrived", () => {
  const codec = splitting((bytes) => 2 + bytes.readUInt16BE(0));
  assert.throws(() => checkCodec(codec, { messages: ["\0\x01a"] }), /threw RangeError/);
});

test("checkCodec finds a split that depends on the cuts only when the stream is damaged", () => {
  const codec = splitting((bytes) => (bytes[0] === 0x61 ? 2 : { skip: bytes.length }));
  assert.throws(() => checkCodec(codec, { messages: ["ab", "ac", "ad"] }), /a damaged stream/);
});

test("checkCodec finds wrong messages, and frames that depend on where reads end", () => {
  assert.throws(() => checkCodec(lines(), { stream: "a\n", messages: ["b"] }), /read \[ 'a' \], not \[ 'b' \]/);
  assert.throws(() => checkCodec(raw(), { messages: [Buffer.from("ab")] }), /cut at \[ 1 \]/);
});

test("checkCodec finds a codec that does not recover from a damaged frame", () => {
  const example = { messages: ["ab", "cd", "ef"].map((text) => Buffer.from(text)), recovers: true };
  const markers = { start: "<", end: ">" };
  checkCodec(delimited(markers), example);
  assert.throws(() => checkCodec(delimited({ ...markers, allowStartInside: true }), example), /spread to others/);
  assert.throws(() => checkCodec(lengthPrefixed({ size: 1 }), example), /spread to others/);
  const strict = splitting((bytes) => (bytes[0] === 0x61 ? 1 : { fatal: "not an a" }));
  assert.throws(() => checkCodec(strict, { messages: ["a", "a"], recovers: true }), /broke the stream: not an a/);
  assert.throws(() => checkCodec(delimited(markers), { ...example, mayLose: 2 }), /at least 4 messages/);
});

test("checkCodec names the frame that decode refuses, and keeps the error as the cause", () => {
  const cause = new Error("bad checksum");
  const decode = (line) => (line === "b" ? assert.fail(cause) : line);
  assert.throws(() => checkCodec(lines().map({ decode, encode: String }), { stream: "a\nb\n", messages: ["a", "b"] }), {
    message: /threw Error: bad checksum on frame 2, '620a'\nThe stream, in one piece: '610a620a'/,
    cause,
  });
});

test("checkCodec refuses an example that would check nothing", () => {
  assert.throws(() => checkCodec(lines(), { messages: [] }), { code: "HS_BAD_ARGUMENT" });
});
