import assert from "node:assert/strict";
import { test } from "node:test";
import { BatchWriter, encodeRecord, encodeSession, eventSegment, newSession } from "@halfsync/wire";
import { frameSegment } from "../../../../tests/harness/segments.ts";
import { finalRun } from "./final-run.ts";

const BEFORE = { ...newSession("tcp", { address: "127.0.0.1", port: 1 }), phase: "open" };

/** The bytes that follow a frame ending in CR, whose switch of mode committed after its gateway had stopped. */
function bytesBehindSwitch(segments) {
  const leftover = new BatchWriter({ gateway: "g", number: 0, protocol: "p" });
  leftover.run(1, 1, encodeSession(BEFORE).toString("latin1"), [...segments, eventSegment("close", 0, "shutdown")], 3);
  leftover.run(1, 0, "", [frameSegment(["switch\r"])], 1);
  const after = { ...BEFORE, mode: "blocks", cuts: 1, cutAt: 1, lateBytes: Buffer.from("\0\n") };
  const { run } = finalRun(1, encodeRecord("p", encodeSession(after)), leftover.finish());
  return Buffer.concat(run.segments.slice(0, -1).map(({ bytes }) => bytes)).toString();
}

test("the LF of a CRLF that was cut at a switch is no part of the next mode, but a second LF is", () => {
  const filler = { ...frameSegment(["\n"]), bounds: [] };
  assert.equal(bytesBehindSwitch([filler, frameSegment(["\n", "a\r"])]), "\na\r");
  assert.equal(bytesBehindSwitch([frameSegment(["a\r"]), frameSegment(["\n"])]), "a\r\n");
});
