import assert from "node:assert/strict";
import { test } from "node:test";
import { jsonLines, lines } from "@halfsync/api";
import { startApp } from "@halfsync/testing";

/** Starts one protocol, `main`, and gathers what `onFailure` hears. */
async function start(t, protocol, more = {}) {
  const heard = [];
  const onFailure = (error, context) => void heard.push({ error, ...context });
  const main = { listen: [{ port: 0 }], codec: lines(), ...protocol };
  const server = await startApp({ protocols: { main }, onFailure, ...more }, { allowErrors: true, waitMs: 50 });
  t.after(() => server.stop());
  return { server, heard };
}

test("every kind of callback can log, and is named when it fails", async (t) => {
  /** Logs and fails at its first attempt. Its frame, or its task, is the argument that has a log. */
  const flaky =
    (name, then = () => {}) =>
    (...args) => {
      const { log, attempt } = args.flat().find((arg) => arg?.log);
      if (attempt > 1) return then(...args);
      log.info(name);
      throw new Error(name);
    };
  const { server, heard } = await start(
    t,
    {
      onOpen: flaky("onOpen", (conn) => {
        conn.bind("ada");
        conn.attach("truck");
      }),
      onAttach: flaky("onAttach", (conn) => {
        conn.setTimer("soon", 1);
        conn.startTask("work");
        conn.send("hello", { key: "greeting" });
        conn.actor.setTimer("soon", 1);
        conn.actor.deliver("order", { id: "1", ttlMs: 1 });
        conn.to({ actor: "truck" }).post("news");
      }),
      onFrame: flaky("onFrame"),
      onTimer: flaky("onTimer"),
      onTaskEnd: flaky("onTaskEnd"),
      onClose: flaky("onClose"),
      tasks: { work: flaky("tasks.work") },
      actor: {
        onMessage: flaky("actor.onMessage"),
        onTimer: flaky("actor.onTimer"),
        onSettled: flaky("actor.onSettled"),
      },
    },
    { onCompletion: flaky("onCompletion") },
  );
  const client = await server.connect("main");
  await client.send("one");
  await server.advance(2000);
  await client.end();
  await server.advance(200);

  const [connection, actor, user] = [client.id, "truck", "ada"];
  const attached = { connection, user, actor };
  const owners = heard.map(({ error, callback, protocol, id, attempt, ...owner }) => {
    assert.deepEqual([error.message, protocol, attempt], [callback, "main", 1]);
    const { user: _, ...logged } = owner;
    const { fields } = server.logs.find(({ message }) => message === callback);
    assert.deepEqual(fields, { protocol, ...logged, frame: id, attempt });
    return [callback, owner];
  });
  assert.equal(owners.length, 11);
  assert.deepEqual(Object.fromEntries(owners), {
    onOpen: { connection },
    onAttach: attached,
    onFrame: attached,
    onTimer: attached,
    onTaskEnd: attached,
    onClose: attached,
    onCompletion: { connection },
    "tasks.work": { connection },
    "actor.onMessage": { actor },
    "actor.onTimer": { actor },
    "actor.onSettled": { actor },
  });
});

test("onFailure hears of each failure as it happens: a throw, a timeout, and then one in onError", async (t) => {
  const { server, heard } = await start(t, {
    timeoutMs: 1000,
    retry: (_error, { attempt }) => attempt < 2 && 100,
    onFrame: (_conn, _line, { attempt }) => (attempt === 1 ? Promise.reject("text") : new Promise(() => {})),
    onError: () => assert.fail("worse"),
  });
  const summary = () => heard.map(({ callback, attempt, error }) => [callback, attempt, error.code ?? error.message]);
  await (await server.connect("main")).send("one");
  await server.settle();
  assert.deepEqual(summary(), [["onFrame", 1, "text"]]);
  await server.advance(1100);
  assert.deepEqual(summary().slice(1), [
    ["onFrame", 2, "HS_TIMEOUT"],
    ["onError", 2, "ERR_ASSERTION"],
  ]);
});

test("onFailure hears of input that cannot be decoded, of onUpgrade, of onStart and of onStop", async (t) => {
  const fail = () => assert.fail();
  const { server, heard } = await start(
    t,
    { listen: [{ port: 0 }, { port: 0, transport: "websocket" }], codec: jsonLines(), onUpgrade: fail, onFrames() {} },
    { onStop: fail },
  );
  await (await server.connect("main")).write(Buffer.from("{\n"));
  await server.connect("main", { transport: "websocket" });
  await server.stop();
  const onFailure = (_error, context) => heard.push(context);
  await assert.rejects(start(t, {}, { onStart: fail, onFailure }), { code: "HS_BAD_APP" });
  assert.deepEqual(
    heard.map(({ callback }) => callback),
    ["onFrames", "onUpgrade", "onStop", "onStart"],
  );
});

const FAULTY_HOOKS = {
  throws: () => assert.fail("no tracker"),
  rejects: async () => assert.fail("no tracker"),
  hangs: () => new Promise(() => {}),
  "blocks for longer than timeoutMs": () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 600),
};
for (const [what, behaviour] of Object.entries(FAULTY_HOOKS)) {
  test(`an onFailure that ${what} costs no other callback anything`, async (t) => {
    const onFailure = t.mock.fn(behaviour);
    const { server } = await start(
      t,
      {
        timeoutMs: 500,
        retry: () => false,
        onFrame: (conn, line) => (line === "bad" ? assert.fail() : conn.send(line)),
        onError: () => "drop",
      },
      { onFailure },
    );
    const client = await server.connect("main");
    await client.write(Buffer.from("bad\ngood\n"));
    assert.deepEqual([await client.next(), onFailure.mock.callCount(), server.parked], ["good", 1, []]);
    const isLogged = server.logs.some(({ message }) => message === "onFailure failed");
    assert.equal(isLogged, what === "throws" || what === "rejects");
  });
}
