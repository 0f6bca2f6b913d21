import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { defineApp, defineProtocol } from "@halfsync/app";
import { lines } from "@halfsync/codecs";
import { startApp } from "./server.ts";

async function serve(t, protocol, options) {
  const main = defineProtocol({ listen: [{ port: 0 }], codec: lines(), ...protocol });
  const server = await startApp(defineApp({ protocols: { main } }), options);
  t.after(() => server.stop());
  return server;
}

const REPORTS_TASK_END = { onTaskEnd: (conn, name, outcome) => conn.send(`${name} ${outcome}`) };

for (const twice of [false, true]) {
  test(`a task streams, and is cancelled, in the test kit${twice ? " under twice" : ""}`, async (t) => {
    const signals = [];
    const tasks = {
      async spell(task, word) {
        signals.push(task.signal);
        for (const letter of word.slice(task.state.sent ?? 0)) {
          task.state.sent = (task.state.sent ?? 0) + 1;
          await task.send(letter);
        }
        await once(task.signal, "abort");
      },
    };
    const onFrame = (conn, line) => (line === "stop" ? conn.cancelTask("spell") : conn.startTask("spell", line));
    const client = await (await serve(t, { tasks, onFrame, ...REPORTS_TASK_END }, { twice })).connect("main");
    client.send("ab");
    assert.deepEqual(await client.take(2), ["a", "b"]);
    client.send("stop");
    assert.equal(await client.next(), "spell cancelled");
    assert.deepEqual(
      signals.map(({ aborted }) => aborted),
      twice ? [true, true] : [true],
    );
  });
}

test("a task has no time limit unless it is given one, and a change of state after its last send is forgotten", async (t) => {
  const seen = [];
  const tasks = {
    async hang(task) {
      seen.push({ ...task.state });
      task.state.step = "sent";
      await task.send(task.attempt.toString());
      task.state.step = "unsent";
      await once(task.signal, "abort");
    },
  };
  const protocol = {
    tasks,
    onOpen: (conn) => conn.startTask("hang"),
    retry: (_, { attempt }) => attempt < 2 && 0,
    ...REPORTS_TASK_END,
  };
  const unlimited = await serve(t, protocol);
  const unlimitedClient = await unlimited.connect("main");
  await unlimited.advance(60_000);
  assert.deepEqual([await unlimitedClient.next(), seen.splice(0).length], ["1", 1]);

  const limited = await serve(t, { ...protocol, taskTimeoutMs: 1000 }, { allowErrors: true });
  const client = await limited.connect("main");
  await limited.advance(2500);
  assert.deepEqual(await client.take(3), ["1", "2", "hang failed"]);
  assert.deepEqual([seen, limited.parked[0].error.code], [[{}, { step: "sent" }], "HS_TIMEOUT"]);
});

test("a callback that throws starts no task, and each task's onTaskEnd runs before onClose", async (t) => {
  const calls = [];
  const server = await serve(
    t,
    {
      tasks: { one: () => new Promise(() => {}), two: () => new Promise(() => {}), never: () => calls.push("never") },
      onFrame(conn, name, { attempt }) {
        conn.startTask(attempt === 1 ? "never" : name);
        if (attempt === 1) throw new Error("again");
      },
      retry: () => 0,
      onTaskEnd(conn, name, outcome, { id, attempt }) {
        if (attempt === 1) throw new Error("again");
        calls.push(`${name} ${outcome} ${id.slice(conn.id.length)}`);
        conn.startTask(name);
      },
      onClose: () => calls.push("close"),
    },
    { allowErrors: true },
  );
  const client = await server.connect("main");
  client.send("one");
  client.send("two");
  await server.settle();
  await server.stop();
  assert.deepEqual(calls, ["one cancelled .task1.end", "two cancelled .task2.end", "close"]);
});

test("history expires by the clock, and a quiet group reports no gap", async (t) => {
  const server = await serve(t, {
    history: { ttlMs: 1000 },
    onFrame(conn, line) {
      const [verb, id] = line.split(" ");
      if (verb === "say") return conn.to({ group: "g" }).send(id, { id });
      conn.join("g", { after: id });
      conn.send("joined");
    },
    onGap: (conn) => conn.send("gap"),
  });
  const [speaker, late, current] = [
    await server.connect("main"),
    await server.connect("main"),
    await server.connect("main"),
  ];
  for (const id of "ab") speaker.send(`say ${id}`);
  await server.advance(1001);
  late.send("join a");
  current.send("join b");
  await server.settle();
  await server.to({ group: "g" }).send("c", { id: "c" });
  assert.deepEqual(await late.take(3), ["joined", "gap", "c"]);
  assert.deepEqual(await current.take(2), ["joined", "c"]);
  late.send("join b");
  assert.deepEqual(await late.take(2), ["c", "joined"]);
});

test("a client that only listens to its task is not closed as idle, until a while after the task has ended", async (t) => {
  const { promise, resolve } = Promise.withResolvers();
  const closes = [];
  const onClose = (_, reason) => closes.push(reason);
  const server = await serve(t, {
    idleTimeoutMs: 1000,
    tasks: { wait: () => promise },
    onOpen: (conn) => conn.startTask("wait"),
    onClose,
  });
  await server.connect("main");
  await server.advance(5000);
  resolve();
  await server.advance(500);
  assert.deepEqual(closes, []);
  await server.advance(1000);
  assert.deepEqual(closes, ["idle"]);
});

test("the end of a task that is started again comes before the new one's messages", async (t) => {
  const server = await serve(t, {
    tasks: {
      async say(task, word) {
        await task.send(word);
        if (word === "old") await once(task.signal, "abort");
      },
    },
    onFrame: (conn, word) => conn.startTask("say", word),
    async onTaskEnd(conn, _name, outcome) {
      for (let turns = 0; turns < 20; turns++) await new Promise(setImmediate);
      conn.send(outcome);
    },
  });
  const client = await server.connect("main");
  client.send("old");
  assert.equal(await client.next(), "old");
  client.send("new");
  assert.deepEqual(await client.take(3), ["cancelled", "new", "done"]);
});

test("onTaskEnd gets what the task returned, which must be plain data", async (t) => {
  const results = [];
  const returned = { text: "ünïcode", at: new Date(5), bytes: Buffer.of(1, 2), seen: new Set([1n]) };
  const protocol = {
    tasks: { plain: () => returned, nothing() {}, zero: () => 0, unplain: () => ({ call() {} }) },
    onFrame: (conn, name) => conn.startTask(name),
    onTaskEnd: (_conn, _name, outcome, _frame, result) => results.push([outcome, result]),
    retry: () => false,
  };
  const server = await serve(t, protocol, { allowErrors: true });
  const client = await server.connect("main");
  for (const name of Object.keys(protocol.tasks)) {
    client.send(name);
    await server.settle();
  }
  assert.deepEqual(results, [
    ["done", returned],
    ["done", undefined],
    ["done", 0],
    ["failed", undefined],
  ]);
  assert.match(server.parked[0].error.message, /What the task returned/);
});

test("a task's posts commit with its state, so each is handled once across a failure", async (t) => {
  const posts = [];
  const protocol = {
    actor: { onMessage: (_actor, number) => posts.push(number) },
    tasks: {
      async count(task) {
        for (let next = task.state.next ?? 0; next < 4; next++) {
          if (next === 2 && task.attempt === 1) throw new Error("again");
          task.state.next = next + 1;
          await task.to({ actor: "a" }).post(next);
        }
      },
    },
    onOpen: (conn) => conn.startTask("count"),
    retry: () => 0,
    ...REPORTS_TASK_END,
  };
  const server = await serve(t, protocol, { allowErrors: true });
  assert.deepEqual(await (await server.connect("main")).replies(), ["count done"]);
  assert.deepEqual(posts, [0, 1, 2, 3]);
});
