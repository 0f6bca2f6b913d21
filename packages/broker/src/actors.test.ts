import assert from "node:assert/strict";
import { test } from "node:test";
import {
  actorQueue,
  asBuffer,
  decodeActorRecord,
  decodeItem,
  decodeTurnInputs,
  encodeActorOps,
  encodeActorRecord,
  ITEM_TAGS,
  LOAD_LIMITS,
  MAIL_ITEM,
  MAILBOX_SOURCE,
  NO_BYTES,
  NO_REMOTE_EFFECTS,
  sourceItem,
  unstamp,
  weightOf,
} from "@halfsync/wire";
import { commitWith, forEachBroker, openBroker } from "../../../tests/harness/broker-rig.ts";
import { until } from "../../../tests/harness/until.ts";
import { ACTOR_PART, DEFAULT_CAPACITY } from "./shares.ts";

const QUEUE = actorQueue("p");

const select = (name) => ["select", "p", name];
/** A broker does not look inside an item of runs, so any text will do. */
const runs = (text) => Buffer.concat([Buffer.of(ITEM_TAGS.runs), Buffer.from(text)]);
const push = (text) => ["push", "", runs(text)];
const post = (source, text) => ["post", source, Buffer.from(text), weightOf(text.length)];
const store = (part, text, growth = text.length) => ["store", part, Buffer.from(text), growth];
const addMail = (id, number, expiresAt = Infinity) => ["addMail", id, Buffer.from(`body of ${id}`), number, expiresAt];

const sizeOf = (blobs) => blobs.reduce((sum, { length }) => sum + length, 0);
/** The op that ends a turn which has used these items. */
const used = (items) => ["take", "quiet", "", items.length, sizeOf(items.map(({ blob }) => blob))];
/** The op that removes these events of a source. */
const usedFrom = (source, events, op = "takeFrom") => [op, source, "", events.length, sizeOf(events)];

/** The text of each item of runs, or the name of its source. */
const textsOf = ({ items }) => items.map(({ blob }) => blob.toString("utf8", 1));
const eventsOf = ({ events }) => events.map((entry) => String(unstamp(entry).blob));

function open(t, kind) {
  const rig = openBroker(t, kind);
  const client = rig.client();
  return {
    ...rig,
    client,
    /** Applies ops from outside any turn. */
    apply: (...ops) => client.post(NO_REMOTE_EFFECTS, encodeActorOps(ops)),
    /** Takes a job of actors. `end` commits it, with these ops. */
    async turn() {
      const job = await rig.take(QUEUE);
      const actors = decodeTurnInputs(asBuffer(job.data.payload));
      const commit = (ops, fields) =>
        job.commit(
          commitWith({ actors: { ops: encodeActorOps(ops), isBacklog: false, wakeInMs: Infinity }, ...fields }),
        );
      return { job, actors, actor: actors[0], commit, end: (...ops) => commit(ops, { isLast: true }) };
    },
    /** How many jobs of actors wait. */
    waiting: async () => (await rig.jobsIn(QUEUE)).waiting,
    read: (name) => rig.broker.actors.read("p", name, 10),
  };
}

forEachBroker((kind) => {
  test("an actor is named in one job at a time, and what comes during its turn waits for the next", async (t) => {
    const { apply, turn, waiting } = open(t, kind);
    await apply(select("a"), push("one"));
    await apply(select("a"), push("two"));
    const first = await turn();
    await apply(select("a"), push("three"));
    assert.deepEqual([first.actor.name, textsOf(first.actor), await waiting()], ["a", ["one", "two"], 0]);
    await first.end(select("a"), used(first.actor.items), store("records", "state"), store("members", "members"));

    const { actor, end } = await turn();
    assert.deepEqual([textsOf(actor), String(actor.record), String(actor.members)], [["three"], "state", "members"]);
    await end(select("a"), used(actor.items));
    assert.equal(await waiting(), 0);
  });

  test("a gateway's batch goes straight to its actors, and is not run again if it is sent again", async (t) => {
    const { gateway, turn, waiting } = open(t, kind);
    const { port } = await gateway();
    const blob = encodeActorOps([
      ["runs", port.id, "1 2", 1, 2],
      select("a"),
      push("run 1"),
      select("b"),
      push("run 2"),
    ]);
    // Only a call to Redis is ever repeated.
    for (let sends = kind === "redis" ? 2 : 1; sends > 0; sends--)
      await port.enqueue([{ number: 1, protocol: "p", isForActors: true, blob }]);
    const loaded = (await turn()).actors.map((actor) => [actor.name, ...textsOf(actor)]);
    assert.deepEqual(
      [loaded.sort(), await waiting()],
      [
        [
          ["a", "run 1"],
          ["b", "run 2"],
        ],
        0,
      ],
    );
  });

  test("a job that is handed back is loaded anew, without the actors that have had their turn", async (t) => {
    const { apply, turn, read } = open(t, kind);
    await apply(select("a"), push("for a"), select("b"), push("for b"));
    const old = await turn();
    const [done, left] = old.actors;
    await old.commit([select(done.name), used(done.items), store("records", "done")], {
      progress: [["finished", Buffer.of(1)]],
    });
    await old.job.handBack();
    await apply(select(left.name), push("later"));

    assert.deepEqual((await turn()).actors.map(textsOf), [[], [`for ${left.name}`, "later"]]);
    assert.equal(await old.end(select(left.name), used(left.items), store("records", "from the old holder")), false);
    assert.deepEqual([String((await read(done.name)).record), String((await read(left.name)).record)], ["done", ""]);
  });

  test("a turn loads only the head of a long inbox, and the rest follows in order", async (t) => {
    const { apply, turn } = open(t, kind);
    const texts = Array.from({ length: LOAD_LIMITS.itemsPerActor + 2 }, (_, at) => `item ${at}`);
    await apply(select("a"), ...texts.map(push));
    const { actor, end } = await turn();
    assert.deepEqual(textsOf(actor), texts.slice(0, -2));
    await end(select("a"), used(actor.items), ["putBack", "", runs("unfinished")]);
    assert.deepEqual(textsOf((await turn()).actor), ["unfinished", ...texts.slice(-2)]);
  });

  test("each source keeps its order, and one that has more goes behind the others", async (t) => {
    const { apply, turn } = open(t, kind);
    await apply(select("a"), post("x", "x1"), post("y", "y1"), post("x", "x2"));
    const { actor, end } = await turn();
    assert.deepEqual(textsOf(actor), ["x", "y"]);
    assert.deepEqual(actor.items.map(eventsOf), [["x1", "x2"], ["y1"]]);
    const [x] = actor.items;
    await end(select("a"), used([x]), usedFrom("x", x.events.slice(0, 1)));
    assert.deepEqual((await turn()).actor.items.map(eventsOf), [["y1"], ["x2"]]);
  });

  test("a source that is held gives its actor no turn, until its item is pushed again", async (t) => {
    const { apply, turn, waiting } = open(t, kind);
    await apply(select("a"), post("x", "failing"));
    const { actor, end } = await turn();
    await end(select("a"), used(actor.items), usedFrom("x", [], "takeAndHold"));
    await apply(select("a"), post("x", "behind"));
    assert.equal(await waiting(), 0);
    await apply(select("a"), ["push", "", sourceItem("x")]);
    assert.deepEqual((await turn()).actor.items.map(eventsOf), [["failing", "behind"]]);
  });

  test("an actor is woken at the last time that it asked for, and not once it has cancelled", async (t) => {
    const { apply, turn, read, broker } = open(t, kind);
    const { now } = await read("a");
    const wake = (name, ms) => [select(name), ["wake", "", "", now + ms]];
    await apply(...wake("a", 50), ...wake("a", 200), ...wake("b", 50), ...wake("b", Infinity));
    const { actors } = await turn();
    assert.deepEqual(
      actors.map(({ name, items }) => [name, items.length]),
      [["a", 1]],
    );
    const { kind: item, at } = decodeItem(actors[0].items[0].blob);
    assert.deepEqual([item, at >= now + 200], ["wake", true]);
    assert.partialDeepStrictEqual((await broker.status()).actors, [{ protocol: "p", scheduled: 0 }]);
  });

  test("a mailbox keeps one message for each id, in order, and its head is loaded when asked for", async (t) => {
    const { apply, turn } = open(t, kind);
    await apply(select("a"), addMail("m", 1), addMail("m", 2), addMail("n", 3), addMail("expired", 4, 1));
    const record = encodeActorRecord({ ...decodeActorRecord(NO_BYTES), mailToLoad: 2 });
    await apply(select("a"), store("records", record), push("frame"));
    const { actor, end } = await turn();
    assert.equal(actor.mail, undefined);
    await end(select("a"), used(actor.items), ["push", "", MAIL_ITEM]);
    const { messages, expired } = (await turn()).actor.mail;
    assert.deepEqual(
      messages.map(({ id, number, blob }) => `${id} ${number} ${blob}`),
      ["m 1 body of m", "n 3 body of n"],
    );
    assert.deepEqual(expired, ["expired"]);
  });

  test("a message is settled once, and not by an outcome from before it was added", async (t) => {
    const { apply, turn, read } = open(t, kind);
    const settle = (text, upTo) => ["settle", "m", Buffer.from(text), upTo];
    await apply(select("a"), addMail("m", 2), settle("stale", 1));
    assert.equal((await read("a")).deliveries, 1);
    await apply(select("a"), settle("acked", 2), settle("again", 2));
    const { actor } = await turn();
    assert.deepEqual([textsOf(actor), actor.items.map(eventsOf)], [[MAILBOX_SOURCE], [["acked"]]]);
    assert.equal((await read("a")).deliveries, 0);
  });

  test("one commit ends a turn, posts to another actor and answers a client", async (t) => {
    const { apply, turn, client } = open(t, kind);
    client.port.listen();
    await apply(select("a"), push("question"));
    const { actor, end } = await turn();
    await end(select("a"), used(actor.items), select("b"), post("a", "news"), [
      "reply",
      client.id,
      Buffer.from("answer"),
    ]);
    const next = (await turn()).actors.map(({ name, items }) => [name, ...items.flatMap(eventsOf)]);
    await until("the answer", () => client.answers.length > 0);
    assert.deepEqual([next, client.answers], [[["b", "news"]], ["answer"]]);
  });

  test("an inbox is full while it weighs its part of the capacity", async (t) => {
    const { apply, client } = open(t, kind);
    await apply(select("a"), ["post", "x", Buffer.from("event"), 0]);
    const fullAfter = async (weight) => {
      await apply(select("a"), ["weigh", "", "", weight]);
      return (await client.port.usage()).fullActors;
    };
    assert.deepEqual(await fullAfter(DEFAULT_CAPACITY * ACTOR_PART - 1), []);
    assert.deepEqual(await fullAfter(1), ["inbox:p@a"]);
    assert.deepEqual(await fullAfter(-1), []);
  });

  test("an actor is listed and counted while it is stored, and leaves nothing behind", async (t) => {
    const { apply, turn, broker, client } = open(t, kind);
    const listed = async () => (await broker.actors.list("p", undefined, 10)).names;
    const held = async () => {
      const { state, posts, queued } = (await client.port.usage()).held;
      return [state, posts, queued].map(({ p = 0 }) => p > 0);
    };
    await apply(select("a"), store("records", "state"), addMail("m", 1), post("x", "event"), [
      "list",
      "retrying",
      "",
      1,
    ]);
    assert.deepEqual([await listed(), await held()], [["a"], [true, true, true]]);
    const counts = { protocol: "p", stored: 1, deliveries: 1, retrying: { count: 1, oldest: "a" } };
    assert.partialDeepStrictEqual((await broker.status()).actors, [counts]);

    const { actor, end } = await turn();
    await end(
      select("a"),
      used(actor.items),
      usedFrom("x", actor.items[0].events),
      ["weigh", "", "", -weightOf("event".length)],
      ["settle", "m", NO_BYTES, 1],
      ["list", "retrying", "", Infinity],
      store("records", "", -"state".length),
    );
    assert.deepEqual([await listed(), await held()], [[], [false, false, false]]);
  });
});
