import assert from "node:assert/strict";
import { test } from "node:test";
import { parseReplication, ROSTER_LIFE_MS, updated, withoutLaggards } from "./replicas.ts";

const OFFSET = 5_000_000;

/** What a primary says that has these replicas. */
function primaryWith(replicas, history = "first") {
  const lines = replicas.map(({ port, state = "online", offset = OFFSET, lag = 0 }, at) => {
    return `slave${at}:ip=::1,port=${port},state=${state},offset=${offset},lag=${lag}`;
  });
  const info = ["role:master", ...lines, `master_replid:${history}`, `master_repl_offset:${OFFSET}`];
  return parseReplication(info.join("\r\n"));
}

const [a, b] = [{ port: 1 }, { port: 2 }];
const both = updated(undefined, primaryWith([a, b]), Infinity, 0);

test("a replica that is still getting its first copy, or has long been silent, is not waited for", () => {
  const replicas = [a, { port: 3, state: "wait_bgsave" }, { port: 4, offset: 0 }, { port: 5, lag: 6 }];
  assert.equal(updated(undefined, primaryWith(replicas), Infinity, 0).inStep, 1);
});

test("a replica that has gone is still waited for, but not by a new primary", () => {
  assert.partialDeepStrictEqual(updated(both, primaryWith([a]), Infinity, 0), { inStep: 2, expected: 2 });
  assert.partialDeepStrictEqual(updated(both, primaryWith([], "second"), Infinity, 0), { inStep: 0, expected: 2 });
});

test("a replica that was left behind is waited for again only once it has caught up", () => {
  const lagging = primaryWith([a, { ...b, offset: 100 }]);
  const short = withoutLaggards(both, lagging, 200, 0);
  assert.partialDeepStrictEqual(short, { inStep: 1, behind: ["::1:2"], expected: 2 });
  assert.deepEqual(updated(short, lagging, 101, 1), short);
  assert.deepEqual(updated(short, lagging, 100, 1), both);
});

test("a replica that stays away is forgotten after a day", () => {
  const short = withoutLaggards(both, primaryWith([a]), OFFSET, 0);
  assert.equal(updated(short, primaryWith([a]), Infinity, ROSTER_LIFE_MS - 1).expected, 2);
  assert.equal(updated(short, primaryWith([a]), Infinity, ROSTER_LIFE_MS).expected, 1);
});
