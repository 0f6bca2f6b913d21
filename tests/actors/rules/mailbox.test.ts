import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { range } from "../../behaviour/suite.ts";
import { alterJobs, fail, startRig } from "./rig.ts";

async function withMailbox(t, mailbox = {}, options = {}) {
  const settled = [];
  const onSettled = (_actor, { id, outcome, timesSent }) => settled.push(`${id} ${outcome} ${timesSent}`);
  const rig = await startRig(t, { actor: { mailbox, onSettled } }, options);
  const deliver = (ids, ttlMs = Infinity) => Promise.all([...ids].map((id) => rig.actor.deliver(id, { id, ttlMs })));
  return { ...rig, settled, deliver };
}

const ack = (id) => (conn) => conn.actor.ack(id);

test("by default one message is offered at a time, and again after 30 s", async (t) => {
  const { member, deliver, advance, settled, actor } = await withMailbox(t);
  const device = await member();
  await deliver("ab");
  await advance(29_999);
  assert.deepEqual(await device.replies(), ["a"]);
  await advance(1);
  assert.deepEqual(await device.replies(), ["a"]);
  await device.run(ack("a"), ack("a"), ack("unknown"), ack(""));
  assert.deepEqual([await device.replies(), settled], [["b"], ["a acked 2"]]);
  await device.run(ack("b"));
  device.end();
  assert.equal(await actor.inspect(), undefined);
});

test("a delivery to a device that has acked all others takes one job, and its ack another", async (t) => {
  let jobs = 0;
  alterJobs(t, () => void jobs++);
  const { member, actor } = await startRig(t);
  const device = await member();
  jobs = 0;
  for (const id of "abc") {
    await actor.deliver(id, { id, ttlMs: 60_000 });
    assert.deepEqual(await device.replies(), [id]);
    await device.run(ack(id));
  }
  assert.equal(jobs, 6);
});

test("about 1 MiB is unsettled at most, whatever the window, and all of that is sent again", async (t) => {
  const { member, actor, advance } = await withMailbox(t, { window: 10 });
  const device = await member();
  const firstLetters = async () => (await device.replies()).map((text) => text[0]);
  for (const id of "abcd") await actor.deliver(id.repeat(600_000), { id, ttlMs: Infinity });
  assert.deepEqual(await firstLetters(), ["a", "b"]);
  await advance(30_000);
  assert.deepEqual(await firstLetters(), ["a", "b"]);
  await device.run(ack("a"));
  assert.deepEqual(await firstLetters(), ["c"]);
});

test("ackTimeoutMs runs only while a connection is attached", async (t) => {
  const { member, deliver, advance, actor } = await withMailbox(t, { ackTimeoutMs: 1000 });
  await deliver("a");
  await advance(10_000);
  (await member()).end();
  await advance(10_500);
  assert.equal((await actor.inspect()).mailbox[0].timesSent, 1);
  const device = await member();
  await advance(999);
  assert.deepEqual(await device.replies(), ["a"]);
  await advance(1);
  assert.deepEqual(await device.replies(), ["a"]);
});

test("deliveries follow what onAttach sends, and go to the newest connection that is left", async (t) => {
  const { member, actor } = await startRig(t, { onAttach: (conn) => conn.send("hello") });
  await actor.deliver("mail", { id: "a", ttlMs: Infinity });
  const [older, newer] = [await member(), await member()];
  for (const client of [older, newer]) assert.deepEqual(await client.replies(), ["hello", "mail"]);
  newer.end();
  assert.deepEqual(await older.replies(), ["mail"]);
});

test("an HTTP connection, which can be sent nothing but its responses, does not take a device's deliveries", async (t) => {
  const { member, connect, nameOf, deliver } = await withMailbox(t);
  const device = await member();
  const browser = await connect({ transport: "http" });
  await browser.request({ body: nameOf((conn) => conn.attach("a")) });
  await deliver("a");
  assert.deepEqual(await device.replies(), ["a"]);
});

test("a message expires on time wherever it is, among however many", async (t) => {
  const { member, deliver, advance, settled } = await withMailbox(t);
  const device = await member();
  await deliver("a", 2000);
  await deliver(range(600).map(String), 1000);
  await deliver("z");
  await advance(999);
  assert.deepEqual(settled, []);
  await advance(1);
  assert.deepEqual(
    settled.toSorted(),
    range(600)
      .map((id) => `${id} expired 0`)
      .sort(),
  );
  await advance(1000);
  assert.deepEqual([await device.replies(), settled.at(-1)], [["a", "z"], "a expired 1"]);
});

test("a waiting id is ignored, and a settled one may be used again at once", async (t) => {
  const { member, actor, settled, advance } = await withMailbox(t);
  const device = await member();
  await actor.deliver("first", { id: "x", ttlMs: 5000 });
  await actor.deliver("ignored", { id: "x", ttlMs: 1 });
  await advance(1000);
  await device.run((conn) => [conn.actor.ack("x"), conn.actor.deliver("second", { id: "x", ttlMs: 10_000 })]);
  await advance(9999);
  assert.deepEqual([await device.replies(), settled], [["first", "second"], ["x acked 1"]]);
  await actor.cancel("x");
  assert.deepEqual(settled, ["x acked 1", "x cancelled 1"]);
});

test("an onSettled that fails is retried, parked and replayed, while the mailbox goes on", async (t) => {
  const outcomes = [];
  const onSettled = (_actor, { id }, { attempt, replayed }) =>
    id === "a" && !replayed ? fail(attempt === 2 ? "final" : "again") : outcomes.push(id);
  const { server, member, actor, advance } = await startRig(t, { actor: { onSettled } }, { allowErrors: true });
  const device = await member();
  for (const id of "ab") await actor.deliver(id, { id, ttlMs: Infinity });
  for (const id of "ab") await device.run(ack(id));
  assert.deepEqual([await device.replies(), outcomes], [["a", "b"], []]);
  await advance(1000);
  await server.replay();
  assert.deepEqual(outcomes, ["b", "a"]);
});

test("deliver needs an id, a ttlMs and a message that the codec takes", async (t) => {
  const { actor, call } = await startRig(t);
  const wrong = [
    ["m"],
    ["m", { id: "a" }],
    ["m", { ttlMs: 1 }],
    ["m", { id: "a", ttlMs: -1 }],
    [7, { id: "a", ttlMs: 1 }],
  ];
  const code = /^HS_BAD_(ARGUMENT|MESSAGE)$/;
  for (const given of wrong) {
    await assert.rejects(actor.deliver(...given), { code });
    await call((own) => {
      assert.throws(() => own.deliver(...given), { code });
      assert.throws(() => own.to({ actor: "b" }).deliver(...given), { code });
    });
  }
  assert.equal(await actor.inspect(), undefined);
});

const ACK_TIMEOUT_MS = 1000;

/** The mailbox as the manual states it, over a plain list. */
class Model {
  now = 0;
  waiting = [];
  /** What each attached connection has been sent, oldest connection first. */
  connections = [];
  settled = [];

  constructor(window) {
    this.window = window;
  }

  deliver(text, { id, ttlMs }) {
    if (!this.waiting.some((each) => each.id === id))
      this.waiting.push({ id, text, expiresAt: this.now + ttlMs, timesSent: 0 });
  }

  ack(id) {
    this.#settle((each) => each.id === id, "acked");
  }

  cancel(id) {
    this.#settle((each) => each.id === id, "cancelled");
  }

  delete() {
    this.#settle(() => true, "cancelled");
  }

  advance(ms) {
    for (const until = this.now + ms; this.now < until; this.offer()) this.now += 100;
  }

  offer() {
    this.#settle((each) => each.expiresAt <= this.now, "expired");
    const to = this.connections.at(-1);
    for (const each of to ? this.waiting.slice(0, this.window) : []) {
      if (each.to === to && this.now < each.sentAt + ACK_TIMEOUT_MS) continue;
      Object.assign(each, { to, sentAt: this.now, timesSent: each.timesSent + 1 });
      to.push(each.text);
    }
  }

  #settle(isChosen, outcome) {
    for (const { id, timesSent } of this.waiting.filter(isChosen)) this.settled.push(`${id} ${outcome} ${timesSent}`);
    this.waiting = this.waiting.filter((each) => !isChosen(each));
  }
}

const anId = fc.constantFrom(..."abcde");
const aChange = fc.oneof(
  { weight: 8, arbitrary: fc.tuple(fc.constant("deliver"), anId, fc.constantFrom(0, 300, 1000, 2500, Infinity)) },
  { weight: 4, arbitrary: fc.tuple(fc.constantFrom("ack", "cancel"), anId) },
  { weight: 1, arbitrary: fc.constant(["delete"]) },
);
const aStep = fc.oneof(
  {
    weight: 5,
    arbitrary: fc.tuple(fc.constantFrom("commit", "commit", "commit", "fail"), fc.array(aChange, { maxLength: 5 })),
  },
  { weight: 2, arbitrary: fc.tuple(fc.constant("attach"), fc.boolean()) },
  { weight: 1, arbitrary: fc.tuple(fc.constant("leave"), fc.nat(2)) },
  { weight: 3, arbitrary: fc.tuple(fc.constant("advance"), fc.constantFrom(100, 700, 1000, 2100)) },
);

test("for any sequence of steps, the mailbox sends and settles what the model does", async (t) => {
  async function check(window, twice, steps) {
    const rig = await withMailbox(t, { window, ackTimeoutMs: ACK_TIMEOUT_MS }, { allowErrors: true, twice });
    const model = new Model(window);
    const clients = new Map();
    for (const [place, [kind, value]] of steps.entries()) {
      const apply = (actor) => {
        for (const [at, [verb, id, ttlMs]] of value.entries())
          verb === "deliver" ? actor.deliver(`${id} ${place}.${at}`, { id, ttlMs }) : actor[verb](id);
      };
      if (kind === "commit") {
        await rig.post(apply);
        apply(model);
      } else if (kind === "fail") {
        await rig.post((actor) => [apply(actor), fail("final")]);
      } else if (kind === "attach") {
        model.connections = [...(value ? [] : model.connections), []];
        clients.set(model.connections.at(-1), await rig.member({ exclusive: value }));
      } else if (kind === "leave") {
        clients.get(model.connections.splice(value, 1)[0])?.end();
      } else {
        await rig.advance(value);
        model.advance(value);
      }
      model.offer();
      for (const [sent, client] of clients) assert.deepEqual(await client.replies(), sent.splice(0));
      const mailbox = (await rig.actor.inspect())?.mailbox ?? [];
      assert.deepEqual(
        mailbox.map(({ encoded }) => String(encoded)),
        model.waiting.map(({ text }) => text),
      );
      // Under `twice`, onSettled itself runs more than once.
      const outcomes = (list) => (twice ? new Set(list.splice(0)) : list.splice(0).sort());
      assert.deepEqual(outcomes(rig.settled), outcomes(model.settled));
    }
    assert.deepEqual(
      rig.server.failures.filter(({ error }) => error.message !== "final"),
      [],
    );
    await rig.server.stop();
  }
  const steps = fc.array(aStep, { minLength: 10, maxLength: 30, size: "max" });
  await fc.assert(fc.asyncProperty(fc.integer({ min: 1, max: 3 }), fc.boolean(), steps, check), {
    seed: 11,
    numRuns: 80,
  });
});
