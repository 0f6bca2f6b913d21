import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as nextTurn } from "node:timers/promises";
import { COMPLETION_QUEUE, inputQueue } from "@halfsync/wire";
import { until } from "../../../tests/harness/until.ts";
import { startMember } from "./member.ts";

const [OWN, OTHERS] = [inputQueue("own"), inputQueue("others")];
const memberTaking = (queue, state = "ready") => ({ state, takes: [COMPLETION_QUEUE, queue] });

/** A member that serves one protocol, on a fake broker whose polls give what `take` returns. */
function start(t, { members, queues = [], take = () => [] }) {
  const stop = new AbortController();
  const seen = { polls: 0, watched: [], statusReads: 0, releases: 0 };
  const lease = { keep: async () => !stop.signal.aborted, release: async () => seen.releases++ };
  const broker = {
    lock: () => ({ acquire: async () => lease }),
    poller: () => ({
      async take(_queues, { watched }) {
        seen.polls++;
        seen.watched = watched;
        await nextTurn();
        return take();
      },
    }),
    members: async () => members,
    async status() {
      seen.statusReads++;
      return { members, queues };
    },
  };
  const runner = {
    room: async () => !stop.signal.aborted,
    hasRoom: () => true,
    nextPoll: () => ({ input: [OWN], hasRoomForCompletions: true, isQuietOnly: false, ahead: 0 }),
    acceptPolled() {},
    queues: [OWN],
  };
  const { done } = startMember({ stopping: stop.signal }, broker, runner);
  t.after(() => {
    stop.abort();
    return done;
  });
  return seen;
}

test("a member that always finds work watches the queues that only others take, and reads no status", async (t) => {
  const members = [memberTaking(OWN), memberTaking(OTHERS), memberTaking(inputQueue("unserved"), "stopping")];
  const seen = start(t, { members, take: () => [{ data: { queue: OWN } }] });
  await until("some polls", () => seen.polls > 5);
  assert.deepEqual([seen.watched, seen.statusReads], [[OTHERS], 0]);
});

test("a leader with no work releases the lock while jobs wait in a queue that only other members take", async (t) => {
  const queue = { name: OTHERS, waiting: 0, active: 0, delayed: 0 };
  const seen = start(t, { members: [memberTaking(OWN), memberTaking(OTHERS)], queues: [queue] });
  await until("some polls", () => seen.polls > 5);
  assert.equal(seen.releases, 0);
  queue.waiting = 1;
  await until("the release of the lock", () => seen.releases > 0);
});

test("where all members take the same queues, an idle leader keeps the lock, and reads no status", async (t) => {
  const seen = start(t, { members: [memberTaking(OWN), memberTaking(OWN)] });
  await until("some polls", () => seen.polls > 5);
  assert.deepEqual([seen.watched, seen.statusReads, seen.releases], [[], 0, 0]);
});
