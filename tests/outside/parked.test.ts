import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { openRedis } from "../../packages/client/src/open-redis.ts";
import { Deployment } from "../harness/deployment.ts";
import { withRedis } from "../harness/redis.ts";
import { until } from "../harness/until.ts";
import { APP, clientOf, closeReason, completionsOf, device } from "./devices.ts";

let deployment;
let broker;
const openBroker = () => openRedis({ redisUrl: deployment.env.REDIS_URL, prefix: deployment.env.HALFSYNC_PREFIX });
before(async () => {
  deployment = await Deployment.start(APP, { mode: "lf", workers: 1 });
  broker = openBroker();
});
after(() => {
  broker.close();
  return deployment.stop();
});

const json = (...args) => deployment.commandJson("parked", ...args);
const untilParked = (count) =>
  until(`${count} parked`, async () => (await broker.retryUntilDeadline(() => broker.parked.count())) === count);
const parkedKeys = () => withRedis(deployment.redis.url, (redis) => redis.keys("*parked*"));
const replayed = (id) => deployment.logs.filter((entry) => entry.replayed && entry.id.startsWith(`${id}.`));

async function replaceMembers(env, count = 1) {
  await Promise.all(deployment.workers.map((worker) => worker.stop()));
  await Promise.all(Array.from({ length: count }, () => deployment.add("lf", env)));
}

test("list and show give a frame's error, state, peer and bytes, and no terminal escapes from a peer", async () => {
  const hostile = "bad \x1b[2J\x9b\u202e";
  const client = await device(deployment, "bind e\x1b]0;ve\x07");
  client.send(hostile);
  await untilParked(1);
  const id = `${client.id}.2`;

  const [listed, [shown], table, report] = await Promise.all([
    json("list"),
    json("show", id),
    deployment.command("parked", "list"),
    deployment.command("parked", "show", id),
  ]);
  assert.deepEqual(
    listed.map((each) => [each.id, each.protocol, each.user, each.error.message]),
    [[id, "device", "e\x1b]0;ve\x07", `cannot handle ${hostile}`]],
  );
  assert.deepEqual(shown.state, { lines: 1 });
  assert.deepEqual(shown.peer, { address: "127.0.0.1", port: client.socket.localPort });
  assert.deepEqual(shown.payload, { hex: Buffer.from(`${hostile}\r\n`).toString("hex"), text: `${hostile}\r\n` });
  assert.match(
    table.output,
    /^ID +PROTOCOL.*\n.* device +frame +e\\x1b\]0;ve\\x07 +127.0.0.1 +15 .*Error: cannot handle/,
  );
  assert.match(report.output, /\{ lines: 1 \}\nPayload: {2}15 bytes\n {2}000000 {2}62 61 64 20 1b 5b .* bad \.\[2J/);
  assert.doesNotMatch((table.output + report.output).replaceAll("\n", ""), /[\p{Cc}\u202e]/u);
});

test("drop needs to be told what, does nothing if an id is wrong, and leaves no key behind", async () => {
  const [{ id, user }] = await broker.parked.list();
  const [unsaid, wrong, both, other] = await Promise.all([
    deployment.command("parked", "drop"),
    deployment.command("parked", "drop", id, "nope"),
    deployment.command("parked", "drop", id, "--all"),
    json("drop", "--protocol", "binary"),
  ]);
  assert.deepEqual([unsaid.status, wrong.status, both.status, other], [1, 1, 1, { dropped: 0 }]);
  assert.match(unsaid.output, /Say which frames to drop/);
  assert.match(wrong.output, /Nothing is parked as "nope".*HS_NOT_FOUND/);
  assert.deepEqual(await json("drop", "--user", "another"), { dropped: 0 });
  assert.deepEqual(
    (await json("list", "--user", user)).map((each) => each.id),
    [id],
  );
  assert.deepEqual(await json("drop", id), { dropped: 1 });
  assert.deepEqual(await parkedKeys(), []);
  assert.deepEqual(await json("list"), []);
});

test("a replay that fails again parks all its frames again", async () => {
  const client = await device(deployment);
  client.send("fatal", "echo behind");
  await untilParked(2);
  const ids = [`${client.id}.1`, `${client.id}.2`];
  assert.deepEqual(await json("replay", ...ids.toReversed()), { queued: 2, left: 0 });
  await until("the replay", () => replayed(client.id).length > 0);
  await untilParked(2);
  assert.deepEqual(
    replayed(client.id).map((entry) => entry.replayed),
    ["fatal"],
  );
  assert.deepEqual(
    (await broker.parked.list()).map(({ id, error }) => [id, error.code]),
    [
      [ids[0], undefined],
      [ids[1], "HS_BEHIND_FAILURE"],
    ],
  );
  assert.deepEqual(await json("drop", "--connection", client.id), { dropped: 2 });
});

test("one frame among those parked behind a failure can be shown, dropped and replayed by its id", async () => {
  const client = await device(deployment);
  const id = (number) => `${client.id}.${number}`;
  async function assertParked(...numbers) {
    assert.deepEqual(
      (await broker.parked.list()).map((each) => each.id),
      numbers.map(id),
    );
    assert.equal(await broker.parked.count(), numbers.length);
  }
  client.send("fatal", ...[2, 3, 4, 5, 6, 7, 8].map((number) => `echo ${number}`));
  await untilParked(8);

  const shown = await json("show", id(4));
  assert.deepEqual(
    shown.map((each) => [each.id, each.payload.text]),
    [[id(4), "echo 4\r\n"]],
  );
  assert.deepEqual(await json("drop", id(4)), { dropped: 1 });
  await assertParked(1, 2, 3, 5, 6, 7, 8);

  assert.deepEqual(await json("replay", id(6)), { queued: 1, left: 0 });
  await until("the replay", () => replayed(client.id).length > 0);
  assert.deepEqual(replayed(client.id), [{ replayed: "echo 6", id: id(6), lines: 0 }]);
  await assertParked(1, 2, 3, 5, 7, 8);
  assert.equal((await json("show", id(7)))[0].payload.text, "echo 7\r\n");

  assert.deepEqual(await json("drop", "--connection", client.id), { dropped: 6 });
  assert.deepEqual(await parkedKeys(), []);
});

test("after a fix, operators who replay at once get each frame handled once, in order, with its own state", async () => {
  const staying = await device(deployment);
  staying.send("bad a", "fine", "fine", "bad b", "bad c");
  await staying.take(2);
  const lines = ["fatal", ...Array.from({ length: 1200 }, (_, at) => `n ${at}`)];
  const leaving = await Promise.all(Array.from({ length: 4 }, () => device(deployment)));
  for (const client of leaving) client.send(lines);
  for (const { id } of leaving) assert.equal(await closeReason(deployment, id), "error");
  const outside = clientOf(deployment);
  await outside.to({ connection: staying.id, protocol: "device" }).send("keyed", { key: "bad key" });
  const total = 3 + 4 * lines.length + 1;
  await untilParked(total);
  await replaceMembers({ FIXED: "1" }, 2);

  // Each operator has read the list before any of them acts, and one has a list with gaps.
  const all = await broker.parked.list();
  const lists = [all.filter(({ number }) => number % 2 === 0), all, all];
  const operators = lists.map(openBroker);
  const outcomes = await Promise.all(
    operators.map(({ retryUntilDeadline, parked }, at) => retryUntilDeadline(() => parked.replay(lists[at], true))),
  );
  for (const operator of operators) operator.close();
  assert.equal(
    outcomes.reduce((sum, { queued }) => sum + queued, 0),
    total,
  );

  assert.deepEqual(await staying.take(4), ["keyed", "ok", "ok", "ok"]);
  await until(
    "the replays",
    () => leaving.every(({ id }) => replayed(id).length >= lines.length) && replayed(staying.id)[2],
  );
  assert.deepEqual(replayed(staying.id), [
    { replayed: "bad a", id: `${staying.id}.1`, lines: 0 },
    { replayed: "bad b", id: `${staying.id}.4`, lines: 2 },
    { replayed: "bad c", id: `${staying.id}.5`, lines: 2 },
  ]);
  for (const { id } of leaving) {
    assert.deepEqual(
      replayed(id).map((entry) => entry.replayed),
      lines,
    );
  }
  assert.deepEqual(await completionsOf(deployment, "bad key"), [
    { key: "bad key", written: [staying.id], failed: [], protocol: "device" },
  ]);
  assert.deepEqual(await parkedKeys(), []);
  assert.deepEqual(await json("replay", "--all"), { queued: 0, left: 0 });
});
