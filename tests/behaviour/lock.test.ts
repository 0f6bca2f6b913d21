import assert from "node:assert/strict";
import { once } from "node:events";
import { connect } from "node:net";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { adminUrlOf } from "../harness/hosted-redis.ts";
import { until } from "../harness/until.ts";
import { BehaviourDriver, range } from "./suite.ts";

/** Redis's own record of the commands that it runs, those inside scripts included. */
async function monitor(t, { url }) {
  const { hostname: host, port } = new URL(await adminUrlOf(url));
  const socket = connect({ host, port: Number(port) }).on("error", () => {});
  t.after(() => socket.destroy());
  const lines = createInterface({ input: socket }).on("error", () => {});
  socket.write("MONITOR\r\n");
  await once(lines, "line");
  const commands = [];
  let client;
  lines.on("line", (line) => {
    const [, at, source, text] = /^\+(\S+) \[\d+ (\S+)\] (.*)/.exec(line);
    if (source !== "lua") client = source;
    commands.push({ at: Number(at), client, text: text.slice(0, 400) });
  });
  return commands;
}

/** Keeps clients counting until `stop`, which checks that no reply was lost or repeated. */
function keepCounting(clients, line = "count") {
  let isStopping = false;
  const load = { replies: 0, stop };
  const loops = clients.map(async (client) => {
    for (let count = 1; !isStopping; count++, load.replies++) {
      client.send(line);
      assert.equal((await client.take(line.split(" + ").length))[0], String(count));
    }
  });
  function stop() {
    isStopping = true;
    return Promise.all(loops);
  }
  return load;
}

const leaders = async (members, metric = "halfsync_lf_leader") => {
  const states = await Promise.all(members.map((member) => member.metric(metric)));
  return members.filter((_, index) => states[index] === 1);
};
const leaderOf = (members, metric?) => until("a leader", async () => (await leaders(members, metric))[0]);

test("of four members only the leader polls, and each leads and works", async (t) => {
  const driver = await new BehaviourDriver().startFor(t, { mode: "lf", workers: 4 });
  const clients = await driver.clients(12);
  const commands = await monitor(t, driver.deployment.redis);
  const load = keepCounting(clients, "count + block 2");
  await until("600 replies", () => load.replies > 600);
  await load.stop();

  // Between a grant of the lock and its release, every poll is by one client; outside, there is none.
  const pollers = new Set();
  let turn;
  for (const { client, text } of commands.slice(
    commands.findIndex(({ text }) => /^"SET" \S+lock:leader"/.test(text)),
  )) {
    if (/^"SET" \S+lock:leader"/.test(text)) turn = {};
    else if (/^"DEL" \S+lock:leader"/.test(text)) turn = undefined;
    else if (/^"(bzpopmin|RPOPLPUSH)"/.test(text)) {
      assert.ok(turn, `a poll with no leader: ${text}`);
      turn.client ??= client;
      assert.equal(client, turn.client);
      pollers.add(client);
    }
  }
  assert.equal(pollers.size, 4);
  for (const member of driver.deployment.workers) {
    assert.ok((await member.metric("halfsync_lf_handovers_total")) > 0);
    assert.ok((await member.metric("halfsync_frames_handled_total")) > 0);
  }
});

test("an idle follower sends Redis at most five commands a second, and none about a queue", async (t) => {
  const driver = await new BehaviourDriver().startFor(t, { mode: "lf", workers: 1, gateways: 0 });
  const { deployment } = driver;
  await leaderOf(deployment.workers);
  const commands = await monitor(t, deployment.redis);
  const lastsFor = (seconds, from) =>
    until(`${seconds} s of record`, () => commands.at(-1)?.at - commands[from]?.at > seconds);
  await lastsFor(2.5, 0);
  const firstsLinks = new Set(commands.map(({ client }) => client));
  await deployment.add("lf");
  await lastsFor(1, commands.length);

  // On a busy machine the first member may have let its lease lapse while the second started.
  const isFirstLeading = (await leaderOf(deployment.workers)) === deployment.workers[0];
  const from = commands.length;
  await lastsFor(4, from);
  const sent = commands.slice(from).filter(({ client }) => firstsLinks.has(client) !== isFirstLeading);
  assert.ok(sent.length > 0 && sent.length <= 5 * (commands.at(-1).at - commands[from].at), `${sent.length} commands`);
  assert.deepEqual(
    sent.filter(({ text }) => /input-v1|completions-v1/.test(text)),
    [],
  );
});

test("a leader that is killed, or frozen and resumed, is replaced, and no answer is repeated", async (t) => {
  const driver = await new BehaviourDriver().startFor(t, { mode: "lf", workers: 3 });
  const { deployment } = driver;
  const client = await driver.client();
  await (await leaderOf(deployment.workers)).kill();
  assert.equal(await client.ask("count"), "1");

  const frozen = await leaderOf(deployment.workers);
  const successor = deployment.workers.find((member) => member !== frozen);
  frozen.signal("SIGSTOP");
  assert.equal(await client.ask("count"), "2");
  await leaderOf([successor]);
  frozen.signal("SIGCONT");
  await until("one leader", async () => (await leaders(deployment.workers)).length === 1);
  client.send("count", "quit");
  assert.deepEqual(await client.rest(), ["3", "bye"]);
});

test("completions are not starved by constant input", async (t) => {
  const driver = await new BehaviourDriver().startFor(t, { mode: "lf", workers: 1 });
  const client = await driver.client();
  const load = keepCounting(await driver.clients(20), "count + block 10");
  await until("input backs up", () => load.replies > 40);
  client.send("keyed k");
  assert.equal(JSON.parse((await client.take(2))[1]).key, "k");
  await load.stop();
});

test("two completers never overlap, and when the active one is killed none is lost", async (t) => {
  const driver = await new BehaviourDriver().startFor(t, { workers: 1 });
  await driver.deployment.add("completer");
  const active = await leaderOf(driver.deployment.running("completer"), "halfsync_completer_active");
  const client = await driver.client();
  const keys = range(300).map((n) => `slow-${n}`);
  client.send(keys.map((key) => `to {"group":"empty"} hi ${key}`));
  await until("some are handled", () => client.lines.length > 20);
  await active.kill();

  assert.deepEqual((await client.take(300)).map((line) => JSON.parse(line).key).sort(), keys.sort());
  const notes = driver.notes({ event: "completion" }).sort((a, b) => a.from - b.from);
  assert.equal(new Set(notes.map((note) => note.pid)).size, 2);
  for (const [index, note] of notes.slice(1).entries()) assert.ok(note.from >= notes[index].to);
});

test("HSHA and LF processes may run at once, and the HSHA ones may then stop", async (t) => {
  const driver = await new BehaviourDriver().startFor(t, { workers: 1 });
  const { deployment } = driver;
  const load = keepCounting(await driver.clients(20));
  const member = await deployment.add("lf");
  await until("the member works", () => member.metric("halfsync_frames_handled_total"));
  for (const process of deployment.running("worker", "completer")) assert.equal(await process.stop(), 0);
  const { replies } = load;
  await until("replies go on", () => load.replies > replies + 200);
  await load.stop();
});
