import assert from "node:assert/strict";
import { test } from "node:test";
import { systemClock } from "@halfsync/host/clock";
import { collectTrace } from "./trace.ts";

function traced(t) {
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const gateway = { id: "g", clock: systemClock, membership: { of() {} } };
  const connection = { id: "g-1", number: 1, isWanted: true, served: { name: "p" } };
  return {
    gateway,
    read: (bytes) => gateway.tap.onRead(connection, bytes),
    collect: (trace) => collectTrace(gateway, [], { trace, to: { protocol: "p", connections: ["g-1"] } }),
  };
}

test("a trace lasts while it is collected, and the gateway's tap is removed when the last trace expires", (t) => {
  const { gateway, read, collect } = traced(t);
  collect("abandoned");
  collect("kept");
  read(Buffer.from("hi"));
  t.mock.timers.tick(4000);
  assert.equal(collect("kept").seen.length, 1);
  t.mock.timers.tick(4000);
  assert.deepEqual([...gateway.tap.byName.keys()], ["kept"]);
  t.mock.timers.tick(1000);
  assert.equal(gateway.tap, undefined);
});

test("a trace keeps at most 500 reads and 64 KiB, and counts the rest", (t) => {
  const { read, collect } = traced(t);
  collect("t");
  for (let count = 0; count < 600; count++) read(Buffer.from("ab"));
  const many = collect("t");
  assert.deepEqual([many.seen.length, many.skipped], [500, 200]);

  read(Buffer.alloc(100_000));
  read(Buffer.alloc(7));
  const { seen, skipped } = collect("t");
  const sizes = seen.map(({ size, base64 }) => [size, Buffer.byteLength(base64, "base64")]);
  assert.deepEqual([sizes, skipped], [[[100_000, 65_536]], 7]);
});
