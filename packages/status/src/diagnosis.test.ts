import assert from "node:assert/strict";
import { test } from "node:test";
import { actorQueue, COMPLETION_QUEUE, inputQueue, LEVEL, PREVIOUS_LEVEL, taskQueue } from "@halfsync/wire";
import { diagnose } from "./diagnosis.ts";
import { duration } from "./wording.ts";

const ECHO = inputQueue("echo");
const NONE = { received: 0, handled: 0, completions: 0, retries: 0 };
const healthy = {
  totals: NONE,
  perSecond: NONE,
  state: "ready",
  level: LEVEL,
  host: "box",
  pid: 7,
  silentMs: 0,
  blockedMs: 0,
  backingOff: 0,
  oldestFrameMs: 0,
};
const member = (role, fills, takes) => (changes) => ({ ...healthy, role, fills, takes, ...changes });
const gateway = member("gateway", [ECHO], []);
const worker = member("worker", [], [ECHO]);
const completer = member("completer", [], [COMPLETION_QUEUE]);
const lf = member("lf", [], [ECHO, COMPLETION_QUEUE]);
const queue = (name, oldestWaitingMs = 0) => {
  return { name, waiting: oldestWaitingMs > 0 ? 3 : 0, active: 0, delayed: 0, oldestWaitingMs, oldestActiveMs: 0 };
};
const status = (members, changes) => ({
  members,
  queues: [queue(ECHO), queue(COMPLETION_QUEUE)],
  leader: { holder: null, turns: 0 },
  parked: 0,
  shares: [],
  actors: [],
  redis: { usedBytes: 2 ** 30, maxBytes: 0 },
  ...changes,
});
const hsha = [gateway(), worker(), completer()];
const withLateQueue = (name) => ({ queues: [queue(name, 9000)] });

/** A member's counts: of the last second, and in all. */
const counts = (perSecond, totals = perSecond) => ({
  perSecond: { ...NONE, ...perSecond },
  totals: { ...NONE, ...totals },
});
const [good, bad] = [counts({ handled: 50 }), counts({ retries: 20 })];
const withFraming = (framing) => ({ fingerprints: { echo: { listen: "a", framing } } });
const withShare = (share, roomBytes, bytes = 20 * 2 ** 20) => ({
  shares: [{ share, protocol: "echo", bytes, roomBytes }],
});

const ACTORS = actorQueue("echo");
const actorWorker = member("worker", [], [ECHO, ACTORS]);
const waitingFor = (oldestMs) => ({ count: Number(oldestMs > 0), oldest: "truck-7", oldestMs });
const idleActors = {
  protocol: "echo",
  stored: 9,
  scheduled: 9,
  overdueMs: 0,
  retrying: waitingFor(0),
  handingOver: waitingFor(0),
  full: [],
};
const withActors = (members, changes, waitedMs = 0) =>
  status(members, { queues: [queue(ACTORS, waitedMs), queue(ECHO)], actors: [{ ...idleActors, ...changes }] });
const served = [gateway(), actorWorker()];
const WEB = inputQueue("web");
const withNoWorkers = status([gateway({ fills: [ECHO, WEB], unfinishedFrames: { [ECHO]: 1000, [ACTORS]: 80 } })], {
  queues: [ACTORS, ECHO, WEB, taskQueue("echo"), COMPLETION_QUEUE].map((name) => queue(name, 9000)),
  actors: [idleActors],
});

const TASKS = taskQueue("echo");
const fullWorker = member("worker", [], [ECHO, WEB, ACTORS, TASKS]);
const withQueue = (name, changes, members = [gateway(), fullWorker(), completer()]) =>
  status(members, { queues: [{ ...queue(name), ...changes }] });
const takenFor = (oldestActiveMs) => ({ active: 1, oldestActiveMs });
const losing = (stage, lost, passed, senders) => ({
  recentLosses: [{ protocol: "echo", stage, lost, passed, senders }],
});
const failedLogins = (lost, passed) => status([gateway(losing("login", lost, passed, lost)), worker()]);
const droppedBy = (...workers) => status([gateway(), ...workers.map((each) => worker(losing("callback", ...each)))]);
const settling = (members) => status(members, { isSettling: true });

const CASES = {
  "every login fails": [failedLogins(5, 0), ["logins-failing"]],
  "the logins on one worker of three fail": [failedLogins(30, 60), ["logins-failing"]],
  "a few logins fail on a quiet day": [failedLogins(4, 0), []],
  "some logins fail among many": [failedLogins(30, 600), []],
  "many clients' frames are dropped": [droppedBy([50, 100, 9]), ["input-dropped"]],
  "all of one feed is dropped": [droppedBy([20, 1, 1]), ["input-dropped"]],
  "one client floods three workers with junk": [droppedBy([900, 9, 1], [900, 9, 1], [900, 9, 1]), []],
  "the worker that drops some frames has had few": [droppedBy([12, 0, 5], [0, 500, 0]), []],
  "a gateway drops many peers' datagrams": [
    status([gateway(losing("gateway", 50, 50, 9)), worker()]),
    ["input-dropped"],
  ],
  "a paused queue, which more workers would not help": [
    withQueue(ECHO, { ...queue(ECHO, 40_000), isPaused: true }),
    ["queue-paused"],
  ],
  "an actor's job that hangs": [withQueue(ACTORS, takenFor(30_000)), ["old-jobs"]],
  "a completion that hangs": [withQueue(COMPLETION_QUEUE, takenFor(30_000)), ["old-jobs"]],
  "a frame that hangs, with its job": [
    withQueue(ECHO, takenFor(30_000), [gateway({ oldestFrameMs: 30_000, unfinishedFrames: { [ECHO]: 1 } }), worker()]),
    ["old-frames"],
  ],
  "a task that runs for an hour": [withQueue(TASKS, takenFor(3_600_000)), []],
  "a task whose retry outlives the worker that it failed on": [withQueue(TASKS, { delayed: 1 }), ["retrying"]],
  "a long backlog beside a retry": [
    withQueue(WEB, queue(WEB, 30_000), [gateway(), fullWorker({ backingOff: 1 })]),
    ["retrying", "overdue"],
  ],
  "very late timers beside a retry": [
    withActors([gateway(), actorWorker({ backingOff: 1 })], { overdueMs: 30_000 }),
    ["retrying", "overdue"],
  ],
  "a worker starts on an old backlog": [
    withQueue(ECHO, queue(ECHO, 20_000), [gateway(), worker({ readyMs: 500 })]),
    ["catching-up"],
  ],
  "a gateway's report is older than the new worker": [
    status([gateway({ oldestFrameMs: 20_000 }), worker({ readyMs: 500 })]),
    ["catching-up"],
  ],
  "frames are as old as an outage": [
    status([gateway({ oldestFrameMs: 20_000 }), worker({ readyMs: 90_000, returnedMs: 5000 })]),
    ["catching-up"],
  ],
  "a backlog that is younger than the worker": [
    withQueue(ECHO, queue(ECHO, 6000), [gateway(), worker({ readyMs: 8000 })]),
    ["behind"],
  ],
  "a worker is back before the gateway": [settling([worker()]), ["settling"]],
  "a gateway is back before the worker": [settling([gateway(), worker({ silentMs: 5000 })]), ["settling"]],
  "everybody is back": [settling(hsha), []],
  "actors that are served": [withActors(served, { overdueMs: 200, handingOver: waitingFor(9000) }, 20), []],
  "idle actors after a rollback": [withActors(hsha, {}), []],
  "posts after a rollback": [withActors(hsha, {}, 9000), ["no-actor-worker"]],
  "timers after a rollback": [withActors(hsha, { overdueMs: 9000 }), ["no-actor-worker"]],
  "too few workers for the actors": [withActors(served, {}, 9000), ["behind"]],
  "more timers than workers can run": [withActors(served, { overdueMs: 9000 }), ["overdue-timers"]],
  "a hand-over behind a frame that is retried": [
    withActors([gateway({ oldestFrameMs: 20_000 }), actorWorker()], {
      retrying: waitingFor(20_000),
      handingOver: waitingFor(20_000),
    }),
    ["actors-retrying", "slow-hand-over"],
  ],
  "full inboxes and a full mailbox": [
    withActors(served, { full: ["inbox", "mailbox", "inbox"].map((part, at) => ({ name: `truck-${at}`, part })) }),
    ["actor-full", "actor-full"],
  ],
  "a share with room": [status(hsha, withShare("state", 2 ** 21)), []],
  "a share with too little room for large state": [status(hsha, withShare("state", 50_000)), ["share-full"]],
  "a full queue, which explains why workers are behind": [
    status(hsha, { ...withLateQueue(ECHO), ...withShare("queued", 0) }),
    ["share-full"],
  ],
  "an almost empty share in a full Redis": [
    status(hsha, { ...withShare("queued", 0, 5), redis: { usedBytes: 990, maxBytes: 1000 } }),
    ["redis-full"],
  ],
  "completions that wait for a retry, and no completer": [
    status([gateway(), worker()], { queues: [{ ...queue(COMPLETION_QUEUE), delayed: 1 }] }),
    ["no-completer"],
  ],
  "one worker fails where another succeeds": [status([gateway(), worker(good), worker(bad)]), ["bad-worker"]],
  "a worker has only ever failed, and the traffic has ended": [
    status([gateway(), worker(counts({}, { handled: 50 })), worker(counts({}, { retries: 20 }))]),
    ["bad-worker"],
  ],
  "every worker fails": [
    status([gateway(), ...[1, 2].map(() => worker({ ...counts({ retries: 9 }, { handled: 99 }), backingOff: 1 }))]),
    ["retrying"],
  ],
  "one bad frame among good ones": [
    status([gateway(), worker(good), worker(counts({ handled: 40, retries: 1 }))]),
    ["retrying"],
  ],
  "the worker that succeeds has another protocol": [
    status([gateway(), worker({ ...good, takes: [inputQueue("other")] }), worker(bad)]),
    ["retrying"],
  ],
  "a dialled server is down": [
    status([gateway({ dialsDown: [{ protocol: "echo", server: "feed:1", why: "refused" }] }), worker()]),
    ["dial-down"],
  ],
  "a worker has another framing": [status([gateway(withFraming("a")), worker(withFraming("b"))]), ["app-mismatch"]],
  "a gateway has its port from a variable that the worker lacks": [
    status([
      gateway({ fingerprints: { echo: { addresses: "a" } } }),
      worker({ fingerprints: { echo: { addresses: "b" } } }),
    ]),
    [],
  ],
  "only a draining gateway has the old framing": [
    status([gateway({ ...withFraming("a"), state: "draining" }), gateway(withFraming("b")), worker(withFraming("b"))]),
    [],
  ],
  "a gateway of a release that has no fingerprints": [status([gateway(), worker(withFraming("b"))]), []],
  "every gateway is drained": [status([gateway({ state: "draining" }), worker()]), ["no-gateway"]],
  "several protocols, their actors, tasks and completions, and nobody to run them": [withNoWorkers, ["no-worker"]],
  "tasks after a rollback": [status(hsha, withLateQueue(taskQueue("echo"))), ["no-worker"]],
  "a worker that has been blocked for so long that it is not ready": [
    status([gateway(), worker({ state: "starting", blockedMs: 9000 })]),
    ["blocked"],
  ],
  "too few workers for two protocols": [
    status([gateway(), worker({ takes: [ECHO, WEB] })], { queues: [queue(ECHO, 9000), queue(WEB, 9000)] }),
    ["behind"],
  ],
  "a bad worker that is retrying": [
    status([gateway(), worker(good), worker({ ...bad, backingOff: 3 })]),
    ["bad-worker"],
  ],
  "a healthy deployment": [status(hsha), []],
  "no completer, and no completions": [status([gateway(), worker()]), []],
  "an lf group between leaders": [status([gateway(), lf()], { queues: [queue(ECHO, 20)] }), []],
  "one blocked lf member of two": [status([gateway(), lf(), lf({ blockedMs: 2000 })]), ["blocked"]],
  "a wrong prefix": [status([]), ["no-process"]],
  "workers alone": [status([worker()]), ["no-gateway"]],
  "a worker that is stopping": [status([gateway(), worker({ state: "stopping" })]), ["no-worker"]],
  "a worker of another format": [status([gateway(), worker({ takes: ["input-v0-echo"] })]), ["no-worker"]],
  "the batches of a dead gateway": [status([], withLateQueue(ECHO)), ["no-process", "no-worker"]],
  "completions and no completer": [status([gateway(), worker()], withLateQueue(COMPLETION_QUEUE)), ["no-completer"]],
  "completions of another format": [status(hsha, withLateQueue("completions-v0")), ["no-completer"]],
  "every lf member blocked": [status([gateway(), lf({ blockedMs: 2000 })]), ["no-leader"]],
  "every lf member full": [status([gateway(), lf()], withLateQueue(ECHO)), ["no-leader"]],
  "a frozen worker": [status([...hsha, worker({ silentMs: 5000, blockedMs: 2000 })]), ["silent"]],
  "too few workers": [status([...hsha, gateway({ oldestFrameMs: 20_000 })], withLateQueue(ECHO)), ["behind"]],
  "a slow callback": [status([...hsha, gateway({ oldestFrameMs: 20_000 })]), ["old-frames"]],
  "a frame that is old for being retried": [
    status([gateway({ oldestFrameMs: 20_000 }), worker({ backingOff: 1 })], { parked: 2 }),
    ["retrying", "parked"],
  ],
  "Redis at 49%": [status(hsha, { redis: { usedBytes: 49, maxBytes: 100 } }), []],
  "Redis at 51%": [status(hsha, { redis: { usedBytes: 51, maxBytes: 100 } }), ["redis-full"]],
  "a gateway of the previous release": [status([...hsha, gateway({ level: PREVIOUS_LEVEL })]), []],
  "a gateway from before that": [status([...hsha, gateway({ level: PREVIOUS_LEVEL - 1 })]), ["old-release"]],
  "a worker of a lower level": [status([...hsha, worker({ level: LEVEL - 1 })]), ["old-release"]],
  "an upgrade that has not begun": [status(hsha.map((member) => ({ ...member, level: LEVEL - 1 }))), []],
  "both modes at once": [status([...hsha, lf()]), ["mixed-modes"]],
};

for (const [name, [given, codes]] of Object.entries(CASES)) {
  test(`${name}: ${codes.join(", ") || "nothing to report"}`, () => {
    assert.deepEqual(
      diagnose(given).map(({ code }) => code),
      codes,
    );
  });
}

test("a missing worker is named by its protocol, with what waits for it", () => {
  const [{ problem }] = diagnose(status([gateway()], withLateQueue(ECHO)));
  assert.equal(problem, "No worker for protocol echo. 3 jobs queued, the oldest for 9 s.");
});

test("one finding covers all that waits for a worker, in frames, with the commands", () => {
  const [{ problem, advice }] = diagnose(withNoWorkers);
  assert.equal(
    problem,
    "No worker for protocols echo and web. 1,080 frames waiting, the oldest for 9 s. Completions wait too.",
  );
  assert.match(advice, /^Start "halfsync worker APP" and "halfsync completer APP", or "halfsync lf APP"/);
});

test("with in-memory queues, no advice needs Redis", () => {
  const possible =
    /worker$|behind|share-full|parked|retrying|blocked|old-frames|timers|hand-over|actor-full|logins|dropped|old-jobs|overdue|catching/;
  const findings = Object.values(CASES)
    .flatMap(([given]) => diagnose({ ...given, redis: null }))
    .filter(({ code }) => possible.test(code));
  assert.ok(new Set(findings.map(({ code }) => code)).size > 10);
  for (const { advice } of findings) assert.doesNotMatch(advice, /halfsync \w|maxmemory|add workers/i);
});

test("a full share is named with its protocol and its remedy", () => {
  const [{ severity, problem, advice }] = diagnose(status(hsha, withShare("parked", 0)));
  assert.equal(severity, "critical");
  assert.match(problem, /^Protocol echo's share for parked frames is full, at 20 MiB\./);
  assert.match(advice, /halfsync parked/);
});

test("nobody is told to start a worker while one is starting", () => {
  const [{ advice }] = diagnose(status([gateway(), worker({ state: "starting", takes: [] })]));
  assert.match(advice, /^Still starting: worker box/);
});

test("an actor is named beside a finding's text, and never in it", () => {
  const changes = {
    retrying: waitingFor(20_000),
    handingOver: waitingFor(20_000),
    full: [{ name: "truck-7", part: "inbox" }],
  };
  const findings = diagnose(withActors(served, changes));
  assert.equal(findings.length, 3);
  for (const { problem, advice, actors } of findings) {
    assert.doesNotMatch(problem + advice, /truck/);
    assert.deepEqual(actors, { protocol: "echo", names: ["truck-7"] });
  }
});

test("what is retried is called by its name", () => {
  const problemWith = (...members) => diagnose(status([gateway(), ...members]))[0].problem;
  const task = { backingOffByQueue: { [TASKS]: 1 } };
  assert.match(problemWith(worker({ backingOff: 1, ...task })), /^1 task is being retried/);
  assert.match(problemWith(worker({ backingOff: 3, ...task })), /^2 frames and 1 task are being retried/);
  assert.match(problemWith(worker(), completer({ backingOff: 2 })), /^2 completions are being retried/);
});

test("advice names the way out, and each command about an actor has its protocol", () => {
  const changes = {
    retrying: waitingFor(20_000),
    handingOver: waitingFor(20_000),
    full: [{ name: "a", part: "inbox" }],
  };
  const findings = diagnose(withActors([gateway(), actorWorker({ backingOff: 1 })], changes));
  const [show, giveUp, park] = ["actors show", "give-up --actor", "actors park"].map(
    (words) => `halfsync ${words} NAME --protocol echo`,
  );
  assert.deepEqual(
    findings.map(({ advice }) => advice.match(/halfsync [^"]+/g)),
    [["halfsync give-up --connection ID"], [show, giveUp], [show, giveUp], [show, park]],
  );
});

test("a callback is blamed for an old frame only while there is a job", () => {
  const members = [gateway({ oldestFrameMs: 20_000 }), worker()];
  assert.match(diagnose(withQueue(ECHO, takenFor(20_000), members))[0].advice, /callback awaits/);
  assert.doesNotMatch(diagnose(status(members))[0].advice, /callback/);
});

test("a duration is worded in one unit", () => {
  const times = [0, 999, 1000, 119_999, 120_000, 7_200_000, 172_800_000].map(duration);
  assert.deepEqual(times, ["0 ms", "999 ms", "1 s", "119 s", "2 min", "2 h", "2 days"]);
});
