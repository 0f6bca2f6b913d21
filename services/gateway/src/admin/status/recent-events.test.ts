import assert from "node:assert/strict";
import { test } from "node:test";
import { RecentEvents } from "./recent-events.ts";

/** A worker that started at time 0, as a look at `now` lists it if it last reported at `heardAt`. */
const worker = (now, heardAt = now, changes = {}) => ({
  ...{ id: "a", role: "worker", host: "box", pid: 7, state: "ready", uptimeMs: heardAt, silentMs: now - heardAt },
  ...changes,
});

/** The events, oldest first, after a look each 2 s from the tenth second on. */
function eventsAfter(...looks) {
  const recent = new RecentEvents();
  for (const [index, look] of looks.entries()) recent.observe(look(10_000 + 2000 * index), 10_000 + 2000 * index);
  return recent.events.map(({ text }) => text.replace("worker box (pid 7) ", "").replace(/[.:].*/, "")).reverse();
}

const alive = (now) => [worker(now)];
const dead = (now) => [worker(now, 10_000)];
const [nobody, noAnswer] = [() => [], () => undefined];
const withDeaths = (threadDeaths) => (now) => [worker(now, now, { threadDeaths })];
const OUTAGE = ["This gateway lost Redis", "This gateway reached Redis again"];

const CASES = {
  "a process that withdraws has stopped": [[alive, nobody, nobody, nobody, nobody], ["stopped"]],
  "a process whose summary expires went silent": [[alive, dead, dead, nobody, nobody], ["went silent"]],
  "a frozen process goes silent, and then reports again": [
    [alive, dead, dead, dead, dead, alive],
    ["went silent", "is reporting again"],
  ],
  "an outage of Redis blames no process": [[alive, noAnswer, noAnswer, noAnswer, nobody, alive], OUTAGE],
  "a Redis that restarts empty between two looks blames no process": [[alive, nobody, alive, alive, alive], []],
  "a process that died in an outage went silent": [
    [alive, noAnswer, nobody, nobody, nobody, nobody],
    ["went silent", ...OUTAGE],
  ],
  "a gateway that is still connecting has not lost Redis": [[noAnswer, alive], []],
  "threads that died before the first look have no time, and are left out": [
    [withDeaths(5), withDeaths(7), withDeaths(7)],
    ["replaced 2 callback threads that crashed or hung"],
  ],
};

for (const [name, [looks, events]] of Object.entries(CASES)) {
  test(name, () => assert.deepEqual(eventsAfter(...looks), ["started", ...events]));
}

test("a large deploy does not push a crash out of the list", () => {
  const deploy = (now) => Array.from({ length: 50 }, (_, id) => worker(now, now, { id, uptimeMs: 1 }));
  assert.deepEqual(eventsAfter(alive, dead, dead, dead, deploy), ["went silent", ...Array(5).fill("started")]);
});
