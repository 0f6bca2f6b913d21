import assert from "node:assert/strict";
import { test } from "node:test";
import { fixedSize, lines } from "@halfsync/codecs";
import { decodeRecord, decodeSession, eventSegment } from "@halfsync/wire";
import { deferred, ExecutorRig, jobOf } from "../../../../tests/harness/executor-rig.ts";
import { frameSegment } from "../../../../tests/harness/segments.ts";

const FRAMES = frameSegment(["switch\n", "a\n", "bcdx\n", "yz\n"]);
const CLOSE = eventSegment("close", 0, "shutdown");
const EXPECTED = ["line switch", "block a\nbc", "block dx\ny", "line z", "close shutdown"];

/** Two blocks of four bytes follow "switch". `beforeLast` is called before the second is handled. */
const protocol = (beforeLast) => ({
  onFrame(conn, line) {
    conn.send(`line ${line}`);
    if (line === "switch") conn.switchMode("blocks");
  },
  modes: {
    blocks: {
      codec: fixedSize(4),
      async onFrame(conn, block) {
        if (block.includes("y")) {
          await beforeLast?.();
          conn.switchMode();
        }
        conn.send(`block ${block}`);
      },
    },
  },
  onClose: (conn, reason) => conn.send(`close ${reason}`),
});

test("after a switch of mode, the rest of an ordinary run goes back to the gateway", async (t) => {
  const rig = new ExecutorRig(t, protocol());
  await rig.run(jobOf([FRAMES]));
  assert.deepEqual(
    [rig.repliesTo(1), rig.reports.map((run) => [run.reached, run.isFinished])],
    [["line switch"], [[1, true]]],
  );
});

test("a final run has no gateway, so it is split again after each switch", async (t) => {
  const rig = new ExecutorRig(t, protocol());
  await rig.run(jobOf([FRAMES, CLOSE]));
  assert.deepEqual(rig.repliesTo(1), EXPECTED);
});

test("a final run keeps its new frames when it is deferred", async (t) => {
  const [first, next] = [
    new ExecutorRig(
      t,
      protocol(() => assert.fail("not yet")),
    ),
    new ExecutorRig(t, protocol()),
  ];
  const job = jobOf([FRAMES, CLOSE]);
  await next.run(deferred(job, await first.run(job)));
  assert.deepEqual([...first.repliesTo(1), ...next.repliesTo(1)], EXPECTED);
});

test("a final run keeps its new frames when its worker dies", async (t) => {
  const [first, successor] = [
    new ExecutorRig(
      t,
      protocol(() => new Promise(() => {})),
    ),
    new ExecutorRig(t, protocol()),
  ];
  const job = jobOf([FRAMES, CLOSE]);
  await successor.run({ ...job, stalls: 1, progress: (await first.run(job)).progress });
  assert.deepEqual([...first.repliesTo(1), ...successor.repliesTo(1)], EXPECTED);
});

test("in a final run, the LF of a CRLF that was cut is no part of the next mode, and an unfinished frame is logged", async (t) => {
  const rig = new ExecutorRig(t, { ...protocol(), codec: lines({ end: "any" }) });
  await rig.run(jobOf([frameSegment(["switch\r"]), frameSegment(["\nabcdef"]), CLOSE]));
  assert.deepEqual(rig.repliesTo(1), ["line switch", "block abcd", "close shutdown"]);
  assert.partialDeepStrictEqual(
    rig.messages.filter(({ type }) => type === "log"),
    [{ fields: { peer: "127.0.0.1:1", bytes: 2 } }],
  );
});

test("a switch records which bytes would complete its frame's terminator, for the reaper", async (t) => {
  const lateBytesAfter = async (frame) => {
    const rig = new ExecutorRig(t, { ...protocol(), codec: lines({ end: "any" }) });
    const [[, record]] = (await rig.run(jobOf([frameSegment([frame])]))).homes[0].records;
    return decodeSession(decodeRecord(Buffer.from(record)).session).lateBytes?.toString();
  };
  assert.deepEqual([await lateBytesAfter("switch\r"), await lateBytesAfter("switch\r\n")], ["\0\n", undefined]);
});
