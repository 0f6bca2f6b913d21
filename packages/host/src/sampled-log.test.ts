import assert from "node:assert/strict";
import { test } from "node:test";
import { FakeClock } from "./fake-clock.ts";
import { SampledLog } from "./sampled-log.ts";

function open() {
  const lines = [];
  const write = (level) => (fields, msg) => lines.push(JSON.parse(JSON.stringify({ level, ...fields, msg })));
  const clock = new FakeClock(0);
  const log = new SampledLog({ info: write("info"), warn: write("warn"), error: write("error") }, clock);
  return { log, lines, endPeriod: () => clock.step(clock.now() + 10_000) };
}

test("ten lines of a kind are written in each period, and the rest are counted", () => {
  const { log, lines, endPeriod } = open();
  for (let id = 0; id < 3000; id++) log.error({ protocol: "echo", id }, "it failed");
  assert.equal(lines.splice(0).length, 10);
  endPeriod();
  log.error({ protocol: "echo", id: 3000 }, "it failed");
  endPeriod();
  assert.deepEqual(lines, [
    { level: "error", line: "it failed", protocol: "echo", leftOut: 2990, msg: "left out repeated lines" },
    { level: "error", protocol: "echo", id: 3000, msg: "it failed" },
  ]);
  assert.equal(log.suppressed, 2990);
});

test("a flood hides no other message, protocol or code, and info lines are never left out", () => {
  const { log, lines } = open();
  for (let count = 0; count < 100; count++) log.warn({ protocol: "a", code: "X" }, "flood");
  log.warn({ protocol: "b", code: "X" }, "flood");
  log.warn({ protocol: "a", code: "Y" }, "flood");
  log.warn({ protocol: "a", code: "X" }, "other");
  for (let count = 0; count < 100; count++) log.info({}, "listening");
  assert.equal(lines.length, 10 + 3 + 100);
});

test("lines that all differ are bounded too", () => {
  const { log, lines } = open();
  for (let code = 0; code < 5000; code++) log.warn({ code }, "it failed");
  log.flush();
  assert.deepEqual([lines.length, lines.at(-1).leftOut], [1011, 3990]);
});
