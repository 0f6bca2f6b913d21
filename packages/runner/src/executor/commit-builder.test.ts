import assert from "node:assert/strict";
import { test } from "node:test";
import { decodeEntry } from "@halfsync/wire";
import { ExecutorRig, entryOf, jobOf } from "../../../../tests/harness/executor-rig.ts";

const MB = 2 ** 20;

/** Each frame asks for a reply of that size. All the replies become ready while an earlier commit is on its way. */
async function answerTogether(t, sizes) {
  const gate = Promise.withResolvers();
  const rig = new ExecutorRig(t, {
    async onFrame(conn, size) {
      if (size !== "0") await gate.promise;
      conn.send("x".repeat(Number(size)));
    },
  });
  rig.isBrokerSlow = true;
  await rig.run(jobOf([0], ...sizes.map((size) => [size])));
  gate.resolve();
  await rig.settle();
  assert.equal(rig.commits.length, 1, "one commit at a time is on its way");
  rig.isBrokerSlow = false;
  await rig.settle();
  return { rig, commits: rig.commits.slice(1) };
}

test("many large replies are spread over commits of bounded size, and only the last ends the job", async (t) => {
  const { rig, commits } = await answerTogether(t, Array(40).fill(MB / 4));
  assert.ok(commits.every((commit) => entryOf(commit).length < 2 * MB && commit.isLarge));
  assert.equal(
    commits.findIndex(({ isLast }) => isLast),
    commits.length - 1,
  );
  assert.deepEqual(
    rig.reports.map(({ connection, isFinished }) => [connection, isFinished]),
    Array.from({ length: 41 }, (_, at) => [at + 1, true]),
  );
});

test("small replies are committed before large ones, and apart from them", async (t) => {
  const { commits } = await answerTogether(t, [MB / 4, 10, MB / 4, 10]);
  assert.deepEqual(
    commits.map((commit) => [commit.isLarge, ...decodeEntry(entryOf(commit)).runs.map(({ connection }) => connection)]),
    [
      [false, 3, 5],
      [true, 2, 4],
    ],
  );
});

test("while the broker is slow, a run stops once a few megabytes wait to be committed", async (t) => {
  let calls = 0;
  const rig = new ExecutorRig(t, {
    onFrame(conn) {
      calls++;
      conn.send("x".repeat(MB / 2));
    },
  });
  rig.isBrokerSlow = true;
  await rig.run(jobOf(Array(30).fill("more")));
  assert.ok(calls < 15, `${calls} callbacks ran`);
  rig.isBrokerSlow = false;
  await rig.settle();
  assert.deepEqual([calls, rig.repliesTo(1).length], [30, 30]);
});
