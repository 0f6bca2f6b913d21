import assert from "node:assert/strict";
import { test } from "node:test";
import { addUsage, emptyUsage, SHARES } from "@halfsync/broker";
import { jsonLines } from "@halfsync/codecs";
import { deferred, ExecutorRig, jobOf } from "../../../../tests/harness/executor-rig.ts";
import { retryDelay } from "../recovery/retries.ts";

function usageWithFull(share) {
  const usage = emptyUsage();
  addUsage(usage, share, "main", usage.capacity * SHARES[share]);
  return usage;
}

const failing = {
  retry: () => false,
  onFrame(conn, line) {
    if (line === "bad") throw new Error("cannot handle it");
    conn.send(line);
  },
};

test("state that would grow a full share fails with HS_FULL and is retried, while other frames pass", async (t) => {
  const codes = [];
  const rig = new ExecutorRig(t, {
    retry(error) {
      codes.push(error.code);
      return 100;
    },
    onFrame(conn, line) {
      if (line === "grow") conn.state = "x".repeat(10_000);
      conn.send(line);
    },
  });
  const job = jobOf(["grow"], ["plain"]);
  const commit = await rig.run(job, usageWithFull("state"));
  assert.deepEqual([codes, rig.repliesTo(1), rig.repliesTo(2)], [["HS_FULL"], [], ["plain"]]);
  const { growth } = await rig.run(deferred(job, commit), emptyUsage());
  assert.deepEqual([rig.repliesTo(1), growth[0].share, growth[0].bytes >= 10_000], [["grow"], "state", true]);
});

test("an item that can never fit says so, and is retried as slowly as any mistake", async (t) => {
  const large = "x".repeat(2 ** 24);
  const mistakes = {
    "the state of one connection or actor may take 4473924 bytes": (conn) => Object.assign(conn, { state: large }),
    "the messages of one callback may take 13421772 bytes": (conn) => conn.send(large),
    "one post, or a task's input or state, may take 13421772 bytes": (conn) => conn.to({ actor: "a" }).post(large),
  };
  for (const [message, onFrame] of Object.entries(mistakes)) {
    const errors = [];
    const retry = (error) => errors.push(error) && 100;
    const rig = new ExecutorRig(t, { retry, onFrame: (conn) => void onFrame(conn), actor: { onMessage() {} } });
    await rig.run(jobOf(["line"]), emptyUsage(2 ** 26));
    const [error] = errors;
    assert.deepEqual([error.code, retryDelay({}, error, { attempt: 10 }, 0, true)], ["HS_FULL", 5000]);
    assert.match(error.message, new RegExp(message));
  }
});

test("the frames behind a failure are parked as one record, and keep their ids", async (t) => {
  const rig = new ExecutorRig(t, failing);
  const tail = Array.from({ length: 1000 }, (_, at) => `frame ${at}`);
  await rig.run(jobOf(["good", "bad", ...tail]));
  const records = rig.commits.flatMap(({ parked }) => parked.flatMap(({ events }) => events));
  assert.deepEqual(
    records.map(({ id, count }) => [id, count]),
    [
      ["g-1.1", 1],
      ["g-1.2", 1000],
    ],
  );
  assert.deepEqual(
    rig.parked.slice(1),
    tail.map((line, at) => [`g-1.${at + 2}`, "HS_BEHIND_FAILURE", `${line}\n`]),
  );
  assert.deepEqual([rig.repliesTo(1), rig.reports.at(-1).reached], [["good"], 1002]);
});

test("while the parked store is full, a frame that was given up waits for room", async (t) => {
  const rig = new ExecutorRig(t, failing);
  const job = jobOf(["bad"]);
  const commit = await rig.run(job, usageWithFull("parked"));
  assert.deepEqual([rig.parked, rig.reports.at(-1).reached], [[], 0]);
  await rig.run(deferred(job, commit), emptyUsage());
  assert.deepEqual(rig.parked, [["g-1.0", undefined, "bad\n"]]);
});

test("while the parked store is full, undecodable input is refused with its tail, and counted", async (t) => {
  const rig = new ExecutorRig(t, { ...failing, codec: jsonLines() });
  const { isLast, deferral } = await rig.run(jobOf(["{", "1", "2"]), usageWithFull("parked"));
  const refused = rig.messages
    .flatMap(({ commits = [] }) => commits)
    .reduce((sum, { counts }) => sum + counts.refusedBytes, 0);
  assert.deepEqual([isLast, deferral, rig.parked, refused], [true, undefined, [], 6]);
});

test("a connection that has ended may grow its state past a full share, since its close frees it", async (t) => {
  const rig = new ExecutorRig(t, {
    onFrame(conn, line) {
      conn.state = "x".repeat(10_000);
      conn.send(line);
    },
  });
  const notes = { 1: { hasEnded: true, bytesBehind: 0 } };
  await rig.run({ ...jobOf(["ended"], ["open"]), notes }, usageWithFull("state"));
  assert.deepEqual([rig.repliesTo(1), rig.repliesTo(2)], [["ended"], []]);
});

test("a user's entries in the directory count as state", async (t) => {
  const growthAfter = async (onFrame) => (await new ExecutorRig(t, { onFrame }).run(jobOf(["line"]))).growth[0].bytes;
  const name = "n".repeat(1000);
  const bytes = await growthAfter((conn) => conn.bind(name));
  assert.ok(bytes > 3 * name.length && bytes < 3.5 * name.length, `${bytes} bytes`);
});

test("a wait for room is no failure, and a failure of onError for lack of room is a wait", async (t) => {
  const failures = [];
  const observer = { onFailure: (_protocol, _frame, error) => failures.push(error.message) };
  // Such as a client of another copy of halfsync throws.
  const onError = () => {
    throw Object.assign(new Error("the inbox is full"), { code: "HS_FULL" });
  };
  for (const [protocol, usage, expected] of [
    [failing, usageWithFull("parked"), ["cannot handle it"]],
    [{ ...failing, onError }, emptyUsage(), ["cannot handle it", "the inbox is full"]],
  ]) {
    const rig = new ExecutorRig(t, protocol, observer);
    const commit = await rig.run(jobOf(["bad"]), usage);
    assert.deepEqual([rig.crashes, rig.parked, commit.deferral.delayMs, failures.splice(0)], [[], [], 2000, expected]);
  }
});
