import assert from "node:assert/strict";
import { test } from "node:test";
import { LEVEL, NO_REMOTE_EFFECTS } from "@halfsync/wire";
import * as fc from "fast-check";
import { emptyCounts } from "./thread-messages.ts";
import { packFromCallbacks, packToCallbacks, unpackFromCallbacks, unpackToCallbacks } from "./thread-transfer.ts";

const bytes = fc.oneof(fc.uint8Array(), fc.uint8Array({ minLength: 4095, maxLength: 4097 }));
const few = fc.nat(2);
const list = fc.array(fc.string(), { maxLength: 1 });

function assertCrosses(arbitrary, pack, unpack) {
  const crosses = fc.property(arbitrary, (message) => {
    const expected = structuredClone(message);
    const moved = [];
    const received = unpack(structuredClone(pack(message, moved), { transfer: moved }));
    assert.deepEqual(structuredClone(received), expected);
  });
  fc.assert(crosses, { seed: 1 });
}

test("a job crosses to the callback thread unchanged", () => {
  const flags = {
    isReplay: fc.boolean(),
    isBacklog: fc.boolean(),
  };
  const numbers = { stalls: few, level: fc.nat(LEVEL), clockOffsetMs: few, delayedMs: few, credit: few };
  const notes = fc.constantFrom({}, { 7: { hasEnded: true, bytesBehind: 0 } });
  const data = fc.record({
    queue: fc.string(),
    payload: bytes,
    progress: list,
    suspects: list,
    notes,
    ...flags,
    ...numbers,
  });
  const usage = fc.constantFrom(undefined, { used: 1 });
  assertCrosses(fc.record({ type: fc.constant("job"), job: few, data, usage }), packToCallbacks, unpackToCallbacks);
});

test("a turn's commits cross back unchanged", () => {
  const entries = fc.array(bytes, { maxLength: 2 });
  const home = fc.record({ gateway: fc.string(), entries, records: list, stateBytes: few });
  const commit = fc.record({
    ...{ isLast: fc.boolean(), isLarge: fc.boolean(), batch: few, homes: fc.array(home, { maxLength: 2 }) },
    ...{ progress: list, answers: list, parked: list, growth: list, tasks: list },
    remote: fc.constantFrom(NO_REMOTE_EFFECTS, { ...NO_REMOTE_EFFECTS, audience: "all" }),
  });
  const counts = few.map((frames) => ({ ...emptyCounts(), frames }));
  const commits = fc.array(
    fc.record({
      job: few,
      protocol: fc.string(),
      commit,
      counts,
      deferred: fc.option(fc.array(fc.record({ runs: few, waitMs: few })), { nil: undefined }),
    }),
  );
  const turn = fc.record({
    type: fc.constant("turn"),
    commits,
    caughtUp: few,
    begun: few,
    runs: fc.constant({ q: 1 }),
  });
  assertCrosses(turn, packFromCallbacks, unpackFromCallbacks);
});
