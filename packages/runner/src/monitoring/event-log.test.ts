import assert from "node:assert/strict";
import { test } from "node:test";
import { HalfsyncError } from "@halfsync/errors";
import { eventLog } from "./event-log.ts";
import { threadLog } from "./thread-log.ts";

/** The lines that reach the main thread, each as its message and its fields. */
function linesOf(use) {
  const lines = [];
  const post = ({ message, fields }) => lines.push(structuredClone([message, fields]));
  use(eventLog(threadLog(post, "info"), { frame: "f" }));
  return lines;
}

test("the log takes a message, fields and a message, or a format", () => {
  const lines = linesOf(({ info, child }) => {
    info("100%s");
    info({ km: 1 }, "moved");
    info("%d of %d", 1, 2);
    child({ a: 1 }).child({ b: 2 }).warn({ c: 3 });
  });
  assert.deepEqual(lines, [
    ["100%s", { frame: "f" }],
    ["moved", { frame: "f", km: 1 }],
    ["1 of 2", { frame: "f" }],
    ["", { frame: "f", a: 1, b: 2, c: 3 }],
  ]);
});

test("a line below the level is not even looked at", (t) => {
  const toJSON = t.mock.fn();
  assert.deepEqual([linesOf((log) => log.debug({ value: { toJSON } }, "detail")), toJSON.mock.callCount()], [[], 0]);
});

test("an error shows its message and stack, unless they may quote a payload", () => {
  const error = Object.assign(new Error("no database"), { code: "E1" });
  const shown = { code: "E1", error: "no database", stack: error.stack };
  const lines = linesOf((log) => {
    log.error(error, "failed");
    log.error({ err: error }, "failed");
    log.error(new HalfsyncError("HS_BAD_FRAME", "secret"));
  });
  assert.deepEqual([lines[0][1], lines[1][1].err], [{ frame: "f", ...shown }, shown]);
  assert.doesNotMatch(JSON.stringify(lines[2]), /secret/);
});

test("no value makes the log throw, or loses the line", () => {
  const shared = { n: 1 };
  const cyclic = { twice: [shared, shared], big: 1n, call() {}, at: new Date(0) };
  cyclic.self = cyclic;
  const deep = JSON.parse(`${"[".repeat(5000)}${"]".repeat(5000)}`);
  const lines = linesOf((log) => {
    log.info({ cyclic }, "cyclic");
    log.info({ deep }, "deep");
    log.info({ broken: { toJSON: assert.fail } }, "broken");
  });
  assert.deepEqual(lines[0][1].cyclic, {
    twice: [shared, shared],
    big: "1",
    at: cyclic.at.toJSON(),
    self: "[Circular]",
  });
  assert.match(JSON.stringify(lines[1]), /Too deep/);
  assert.deepEqual(lines[2], ["broken", { frame: "f" }]);
});

test("a field cannot stand in for one of halfsync's, or one that every object inherits", () => {
  const [[, fields]] = linesOf((log) => log.info(JSON.parse('{"level":80,"frame":2,"__proto__":3}'), "battery"));
  assert.deepEqual(fields, { frame: "f", app_level: 80, app_frame: 2, app___proto__: 3 });
});
