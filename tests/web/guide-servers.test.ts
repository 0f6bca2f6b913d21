// The servers of docs/web.md, in the test kit. Each callback runs twice, as it may after a crash.
import assert from "node:assert/strict";
import { join } from "node:path";
import { after, describe, test } from "node:test";
import { jsonLines } from "@halfsync/api";
import { SignJWT } from "jose";
import { startApp } from "../../packages/testing/src/index.ts";
import { EXAMPLES, GUIDE, load, saveExamples } from "./guide.ts";

process.env.TOKEN_SECRET = "s".repeat(32);
const folder = saveExamples({ after }, "game");

async function serve(t, name, options = {}) {
  const example = await load(join(folder, `${name}.ts`));
  const server = await startApp(example.default, { twice: true, waitMs: 30_000, ...options });
  t.after(() => server.stop());
  const connect = (query = {}) => server.connect(name, { codec: jsonLines(), url: `/?${new URLSearchParams(query)}` });
  return { example, server, connect };
}

test("every example has a name, by which a test runs it", () => {
  assert.equal(Object.keys(EXAMPLES).length, GUIDE.match(/^```(ts|html)$/gm).length);
});

test("the shop refuses what its schema does not allow, says why, and goes on", async (t) => {
  const { server, connect } = await serve(t, "shop", { allowErrors: true });
  const client = await connect();
  client.send({ type: "add", item: "tea", count: 2 }, { type: "add", item: "tea", count: -1 });
  client.write("{");
  client.send({ type: "add", item: "cake", count: 1 }, { type: "clear" });
  const [added, refused, ...rest] = await client.take(5);
  assert.deepEqual(added, { type: "basket", tea: 2, cake: 0 });
  assert.match(refused.text, /at count/);
  assert.deepEqual(rest, [
    { type: "error", text: "That is not JSON." },
    { type: "basket", tea: 2, cake: 1 },
    { type: "basket", tea: 0, cake: 0 },
  ]);
  assert.deepEqual(server.parked, []);
});

test("the login takes a fresh token, and none that is missing, expired or signed by another", async (t) => {
  const { example, server, connect } = await serve(t, "account");
  const signed = (secret, expiresAt) =>
    new SignJWT({ sub: "ada", exp: expiresAt }).setProtectedHeader({ alg: "HS256" }).sign(Buffer.from(secret));
  for (const token of ["", await signed(process.env.TOKEN_SECRET, 1), await signed("x".repeat(32), 2 ** 32)]) {
    assert.equal((await connect({ token })).status, 401);
  }
  const client = await connect({ token: await example.tokenFor("ada") });
  client.send({});
  assert.deepEqual(await client.take(2), [{ text: "Hello, ada" }, { text: "You are ada" }]);
  await server.to({ user: "ada" }).send({ text: "From the back end" });
  assert.deepEqual(await client.next(), { text: "From the back end" });
});

describe("a room", () => {
  const summarize = (events) => events.map((event) => event.text ?? event.names?.join() ?? event.number ?? event.type);

  test("keeps a line from the back end for a page that was away", async (t) => {
    const { announceShipment } = await load(join(saveExamples(t, "rooms"), "shipping.ts"));
    const { connect } = await serve(t, "rooms");
    await announceShipment("ada", "7");
    await announceShipment("ada", "8");
    const ada = await connect({ room: "ada", name: "ada", after: "shipped-7" });
    assert.deepEqual(summarize(await ada.replies()), ["Order 8 has shipped", "ada"]);
  });

  test("lists each name once, until its last tab closes, and hears nothing of other rooms", async (t) => {
    const { connect } = await serve(t, "rooms");
    assert.equal((await connect({ room: "a" })).status, 400);
    const ada = await connect({ room: "a", name: "ada" });
    const tabs = [await connect({ room: "a", name: "bob" }), await connect({ room: "a", name: "bob" })];
    (await connect({ room: "b", name: "eve" })).send({ number: 1, text: "elsewhere" });
    for (const tab of tabs) tab.destroy();
    assert.deepEqual(summarize(await ada.replies()), ["ada", "ada,bob", "ada,bob", "ada,bob", "ada"]);
  });

  test("resumes a page, and ignores the lines that it sends again", async (t) => {
    const { connect } = await serve(t, "rooms");
    const query = { room: "a", name: "ada", page: "p" };
    const lost = await connect(query);
    lost.send({ number: 1, text: "one" }, { number: 2, text: "two" });
    const { id } = (await lost.replies()).find(({ text }) => text === "one");
    lost.destroy();
    const back = await connect({ ...query, after: id });
    back.send({ number: 2, text: "two" }, { number: 3, text: "three" });
    assert.deepEqual(summarize(await back.replies()), ["two", "ada", 2, "three", 3]);
  });
});

describe("the game", async () => {
  await load(join(folder, "game.test.ts"));

  test("takes moves only in turn, keeps a seat through a reconnect, and stops its timer at the end", async (t) => {
    const { server, connect } = await serve(t, "game", { allowErrors: true });
    const sit = (name) => connect({ table: "1", name });
    const players = [await sit("ada"), await sit("bob")];
    const watcher = await sit("eve");
    for (const client of [players[1], watcher]) client.send({ take: 1 });
    players[0].send({ take: 4 });
    players[0].destroy();
    players[0] = await sit("ada");
    for (let turn = 0; turn < 7; turn++) {
      players[turn % 2].send({ take: 3 });
      await server.settle();
    }
    await server.advance(60_000);
    const boards = await watcher.replies();
    assert.deepEqual(
      boards.map(({ sticks }) => sticks),
      [21, 21, 18, 15, 12, 9, 6, 3, 0],
    );
    assert.deepEqual(boards.at(-1), { players: ["ada", "bob"], sticks: 0, winner: "ada" });
  });
});

test("the assistant goes on after a deploy, with each word once", async (t) => {
  const { example, server, connect } = await serve(t, "assistant");
  const client = await connect();
  const prompt = "a b c d e f";
  client.send({ type: "ask", prompt });
  const replies = await client.take(2);
  await server.deploy(example.default);
  replies.push(...(await client.take(5)));
  assert.deepEqual(replies.pop(), { type: "end", outcome: "done" });
  assert.equal(replies.map(({ text }) => text).join(""), prompt);
});
