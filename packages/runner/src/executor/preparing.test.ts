import assert from "node:assert/strict";
import { test } from "node:test";
import { serialize } from "node:v8";
import { addHops, addUsage, emptyUsage, roomIn, SHARES } from "@halfsync/broker";
import { fixedSize, lines } from "@halfsync/codecs";
import {
  actorEvent,
  actorQueue,
  COMPLETION_QUEUE,
  encodeActorEvent,
  encodeSession,
  encodeTaskStart,
  encodeTurnInputs,
  eventSegment,
  NO_BYTES,
  newSession,
  runsItem,
  sourceItem,
  stamped,
  taskQueue,
} from "@halfsync/wire";
import { ExecutorRig, jobOf } from "../../../../tests/harness/executor-rig.ts";
import { frameSegment } from "../../../../tests/harness/segments.ts";
import { OwnEvent } from "../actors/own-event.ts";

const UNSTORABLE = { call() {} };
const TOO_LARGE = "x".repeat(2 ** 24);

const jobIn = (queue, payload) => ({ ...jobOf(["line"]), queue, payload });
const turnOf = (blob, ...events) =>
  jobIn(
    actorQueue("main"),
    encodeTurnInputs([{ name: "a", record: NO_BYTES, members: NO_BYTES, items: [{ blob, events }] }]),
  );

function attachedFrame() {
  const attachment = { actor: "a", at: 0, isExclusive: false, epoch: 0 };
  const session = encodeSession({ ...newSession("tcp", { address: "127.0.0.1", port: 1 }), phase: "open", attachment });
  // Event 0 has no attach before it, which on a busy machine could take the whole turn.
  const runs = [{ connection: 1, first: 0, session, segments: [frameSegment(["line\n"])] }];
  return turnOf(runsItem({ gateway: "g", number: 1, protocol: "main", runs }));
}

/** Each thing that a callback asks for has a name that begins with "kept-", by which it is found in a commit. */
function askOfOthers(sender) {
  sender.to({ user: "u" }).send("kept-message", { key: "kept-key" });
  sender.to({ actor: "other" }).post("kept-post");
}

function askOfActor(actor) {
  actor.state = "kept-actor";
  actor.setTimer("kept-timer", 1000);
  actor.deliver("kept-mail", { id: "1", ttlMs: 60_000 });
}

function askOfConnection(conn) {
  askOfOthers(conn);
  conn.state = "kept-state";
  conn.bind("kept-user");
  conn.startTask("task", "kept-input");
  conn.switchMode("kept-mode");
}

const keptBy = ({ commits }) =>
  new Set(
    serialize(commits)
      .toString("latin1")
      .match(/kept-[a-z]{3}/g),
  );

const fill = (share) => (_sender, usage) => {
  addUsage(usage, share, share === "completions" ? "" : "main", usage.capacity * SHARES[share]);
  if (share === "posts") for (const hops of [0, 1]) addHops(usage, "main", hops, usage.capacity * SHARES.posts);
};
const OF_EFFECTS = {
  "the share for posts is full": (sender, usage) => {
    // An actor's event may always post as much as it frees.
    sender.to({ actor: "other" }).post("x".repeat(1000));
    fill("posts")(sender, usage);
  },
  "the share for completions is full": fill("completions"),
  "its messages are too large": (sender) => sender.to({ user: "u" }).send(TOO_LARGE),
};
const ofActor = (actorOf) => ({
  "the actor's state cannot be stored": (sender) => void Object.assign(actorOf(sender), { state: UNSTORABLE }),
  "the actor has too many timers": (sender) => {
    for (let timer = 0; timer < 10_000; timer++) actorOf(sender).setTimer(String(timer), 1000);
  },
  "the mailbox is full": (_sender, usage) => void usage.fullActors.push("mailbox:main@a"),
  "the share for state is full": fill("state"),
});

/** For each kind of work: its job, an app whose callback asks for all it can and then calls `last`, and what stops it. */
const KINDS = {
  "a frame of an attached connection": {
    job: attachedFrame,
    protocol: (last) => ({
      onFrame(conn) {
        askOfConnection(conn);
        askOfActor(conn.actor);
        return last(conn);
      },
    }),
    asked: 10,
    obstacles: {
      ...OF_EFFECTS,
      ...ofActor((conn) => conn.actor),
      "a task's input is too large": (conn) => conn.startTask("task", TOO_LARGE),
      "its state cannot be stored": (conn) => void Object.assign(conn, { state: UNSTORABLE }),
      "its state and the actor's would each fit alone": (conn, usage) => {
        const half = "x".repeat(0.6 * 2 ** 20);
        [conn.state, conn.actor.state] = [half, half];
        addUsage(usage, "state", "main", roomIn(usage, "state", "main", "large") - 2 ** 20);
      },
    },
  },
  "an onError": {
    job: () => jobOf(["line"]),
    protocol: (last) => ({
      retry: () => false,
      onFrame: () => Promise.reject(new Error("cannot handle it")),
      onError(conn) {
        askOfConnection(conn);
        return last(conn);
      },
    }),
    asked: 7,
    obstacles: { "the parked store is full": fill("parked") },
  },
  "an onUpgrade": {
    job: () => jobOf([eventSegment("upgrade", 0, "{}")]),
    protocol: (last) => ({
      onUpgrade(conn) {
        askOfOthers(conn);
        return last(conn);
      },
    }),
    asked: 3,
    obstacles: { "its headers cannot be sent": () => ({ headers: { "no name": "\n" } }) },
  },
  "an actor's post": {
    job: () =>
      turnOf(sourceItem("s"), stamped(0, encodeActorEvent(actorEvent("post", "1", 0, { client: "kept-reply" })))),
    protocol: (last) => ({
      actor: {
        onTimer() {},
        onMessage(actor) {
          askOfOthers(actor);
          askOfActor(actor);
          return last(actor);
        },
      },
    }),
    asked: 7,
    obstacles: { ...OF_EFFECTS, ...ofActor((actor) => actor), "its result cannot be stored": () => UNSTORABLE },
  },
  "a completion": {
    job: () => jobIn(COMPLETION_QUEUE, Buffer.from(JSON.stringify([{ id: "1", protocol: "main", at: 0 }]))),
    app: (last) => ({
      onCompletion(_completion, server) {
        askOfOthers(server);
        return last(server);
      },
    }),
    asked: 3,
    obstacles: OF_EFFECTS,
  },
  "a task's send": {
    job() {
      const start = { gateway: "g", connection: 1, protocol: "main", name: "task", number: 1, at: 0, trace: "" };
      return jobIn(taskQueue("main"), encodeTaskStart({ ...start, input: NO_BYTES, progress: NO_BYTES }));
    },
    protocol: (last) => ({
      tasks: {
        task(task) {
          task.state.last = "kept-state";
          last(task);
          void task.to({ user: "u" }).send("kept-message", { key: "kept-key" });
          return new Promise(() => {});
        },
      },
    }),
    asked: 3,
    obstacles: {
      "the share for its state is full": fill("posts"),
      "the share for completions is full": fill("completions"),
      "its state cannot be stored": (task) => void Object.assign(task.state, UNSTORABLE),
    },
  },
};

/** Returns the rig, and the usage as the callback left it and as its failure found it. */
async function attempt(t, { job, protocol, app }, obstacle) {
  const usage = emptyUsage(2 ** 26);
  const seen = {};
  const last = (sender) => {
    const result = obstacle?.(sender, usage);
    seen.before = structuredClone(usage);
    return typeof result === "object" ? result : undefined;
  };
  const onFailure = () => {
    if (seen.before) seen.after = structuredClone(usage);
  };
  // An actor's post waits for room without failing.
  const { undo } = OwnEvent.prototype;
  t.mock.method(OwnEvent.prototype, "undo", function () {
    onFailure();
    return undo.call(this);
  });
  const features = {
    actor: { onMessage() {}, onTimer() {} },
    tasks: { task() {} },
    modes: { "kept-mode": { codec: fixedSize(1), onFrame() {} } },
  };
  const rig = new ExecutorRig(t, { ...features, ...protocol?.(last) }, { onAwait() {}, onFailure }, app?.(last));
  await rig.run(job(), usage);
  assert.deepEqual(rig.crashes, []);
  return { rig, ...seen };
}

for (const [name, kind] of Object.entries(KINDS)) {
  test(`${name} is kept whole if nothing stops it`, async (t) => {
    const { rig, after } = await attempt(t, kind);
    assert.deepEqual([after, keptBy(rig).size], [undefined, kind.asked], [...keptBy(rig)].join());
  });

  for (const [why, obstacle] of Object.entries(kind.obstacles)) {
    test(`${name} leaves nothing if ${why}`, async (t) => {
      const { rig, before, after } = await attempt(t, kind, obstacle);
      assert.ok(after, "the attempt has failed");
      assert.deepEqual([after, [...keptBy(rig)]], [before, []]);
    });
  }
}

test("a codec that throws at a switch of mode does not fail the frame, whose effects are kept already", async (t) => {
  const codec = { ...lines(), extendsTerminator: () => assert.fail("a mistake in the codec") };
  const onFrame = (conn) => {
    conn.send("switched");
    conn.switchMode("blocks");
  };
  const observer = { onFailure: (_protocol, _frame, error) => assert.fail(error) };
  const rig = new ExecutorRig(t, { codec, onFrame, modes: { blocks: { codec: fixedSize(1), onFrame } } }, observer);
  const { deferral } = await rig.run(jobOf(["line"]));
  assert.deepEqual([rig.repliesTo(1), deferral, rig.crashes], [["switched"], undefined, []]);
});
