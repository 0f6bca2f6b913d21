import assert from "node:assert/strict";
import { test } from "node:test";
import { connect, defineApp, lines } from "@halfsync/api";
import { startApp } from "./index.ts";

const newApp = () =>
  defineApp({
    protocols: { p: { listen: [{ port: 0 }], codec: lines(), onOpen: (conn) => conn.bind("ada"), onFrame() {} } },
  });

async function serve(t, app) {
  const server = await startApp(app);
  t.after(() => server.stop());
  return { server, ada: await server.connect("p") };
}

test("a back end's client reaches each test's server in turn, even one that runs a copy of the app", async (t) => {
  const app = newApp();
  const backEnd = connect(app);
  for (const started of [app, { ...app, onStop() {} }]) {
    const { server, ada } = await serve(t, started);
    await Promise.all(["one", "two"].map((line) => backEnd.to({ user: "ada" }).send(line)));
    assert.deepEqual(await ada.replies(), ["one", "two"]);
    await server.stop();
  }
});

test("of several servers it reaches the one that has its app, and refuses to guess", async (t) => {
  const [first, second, deployed] = [newApp(), newApp(), newApp()];
  const [a, b] = [await serve(t, first), await serve(t, second)];
  await b.server.deploy(deployed);
  await connect(first).to({ user: "ada" }).send("first");
  await connect(deployed).to({ user: "ada" }).send("deployed");
  assert.deepEqual([await a.ada.replies(), await b.ada.replies()], [["first"], ["deployed"]]);

  await serve(t, first);
  await assert.rejects(connect(first).to({ user: "ada" }).send("which?"), /3 test servers are running/);
});
