// connect(app) inside a callback, where there is no Redis to connect to.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { loadApp } from "../../packages/cli/src/load-app.ts";
import { startApp } from "../../packages/testing/src/index.ts";
import { Deployment } from "../harness/deployment.ts";
import { until } from "../harness/until.ts";

const APP = join(import.meta.dirname, "connect-app.ts");

function say(client, line) {
  client.send(line);
  return client.next();
}

async function useEveryKindOfCall(ada, bob) {
  assert.equal(await say(bob, "ask"), "HS_OFFLINE");
  await say(ada, "login ada");
  assert.deepEqual([await say(bob, "send hello"), await ada.next()], ["done", "hello"]);
  assert.equal(await say(bob, "list"), "ada");
  await say(bob, "post stored");
  await until("the actor has the post", async () => (await say(bob, "inspect")) === "stored");
  bob.send("ask");
  assert.equal(await ada.next(), "question");
  await say(ada, "answer yes");
  assert.equal(await bob.next(), "yes");
}

test("every call works under halfsync start, and a thread that dies frees its tokens", async (t) => {
  const deployment = await Deployment.start(APP, { mode: "memory" });
  t.after(() => deployment.stop());
  const [ada, bob] = [await deployment.connect("p"), await deployment.connect("p")];
  await useEveryKindOfCall(ada, bob);

  bob.send("crash");
  assert.deepEqual([await ada.next(), await ada.next(), await ada.next()], ["question", "crashing", "question"]);
});

test("every call works under the test kit", async (t) => {
  const server = await startApp(await loadApp(APP));
  t.after(() => server.stop());
  await useEveryKindOfCall(await server.connect("p"), await server.connect("p"));
});

test("two servers of one app each reach their own connections, from timers and retries too", async (t) => {
  const app = await loadApp(APP);
  const servers = [await startApp(app, { allowErrors: true }), await startApp(app, { allowErrors: true })];
  for (const server of servers) {
    t.after(() => server.stop());
    const ada = await server.connect("p");
    ada.send("login ada", "timer");
    await server.advance(1);
    ada.send("retry");
    await server.advance(10_000);
    assert.deepEqual(await ada.take(5), ["done", "done", "from a timer", "from a retry", "done"]);
  }
});
