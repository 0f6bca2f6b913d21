import assert from "node:assert/strict";
import { test } from "node:test";
import { delimited, lengthPrefixed, lines, syslog } from "@halfsync/codecs";
import { differingParts, fingerprintsOf } from "./fingerprints.ts";

const fingerprintOf = (changes) =>
  fingerprintsOf({ protocols: { p: { listen: [{ port: 1, transport: "tcp" }], codec: lines(), ...changes } } }).p;
const changed = (changes, from = {}) => differingParts(fingerprintOf(from), fingerprintOf(changes));

test("callbacks, and the order of keys, are no part of a fingerprint", () => {
  assert.deepEqual(changed({ onFrame() {}, retry: () => false, listen: [{ transport: "tcp", port: 1 }] }), []);
});

test("each part that only a new gateway can change is named when it differs", () => {
  assert.deepEqual(changed({ listen: [{ port: 2, transport: "tcp" }] }), ["addresses"]);
  assert.deepEqual(changed({ listen: [{ port: 1, transport: "udp" }] }), ["listen"]);
  assert.deepEqual(changed({ codec: lengthPrefixed({ size: 1 }) }, { codec: lengthPrefixed({ size: 2 }) }), [
    "framing",
  ]);
  assert.deepEqual(changed({ modes: { body: { codec: lines() } } }), ["framing"]);
  assert.deepEqual(changed({ rateLimit: { frames: 1, perMs: 1 }, onUpgrade() {} }), ["rateLimit", "onUpgrade"]);
});

test("a codec's options are part of the framing's fingerprint, however they are spelled or mapped", () => {
  const endingIn = (end) => ({ codec: delimited({ end }).map({ decode: String, encode: String }) });
  assert.deepEqual(changed(endingIn("END"), endingIn("FIN")), ["framing"]);
  assert.deepEqual(changed(endingIn("\r\n"), endingIn([13, 10])), []);
  assert.deepEqual(changed({ codec: syslog() }, { codec: syslog({ framing: "terminated" }) }), ["framing"]);
});
