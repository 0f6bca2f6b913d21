import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { connect } from "../../packages/api/src/index.ts";
import { gate, range } from "../behaviour/suite.ts";
import { Deployment } from "../harness/deployment.ts";
import { keyOf } from "../harness/keys.ts";
import { startRedis, withRedis } from "../harness/redis.ts";
import { Halfsync } from "../harness/role.ts";
import { until } from "../harness/until.ts";
import app from "./fleet.ts";
import { request, TOKEN } from "./http.ts";

const APP = new URL("./fleet.ts", import.meta.url);
const env = { HALFSYNC_API_TOKEN: TOKEN };

/** Shorthands for a deployment of the fleet. */
class Fleet {
  deployment;

  call = (...args) => request(this.deployment.gateway, ...args);
  show = (name) => this.call(`actor?${new URLSearchParams({ name })}`);
  post = (actor, message) => this.call("post", { to: { actor }, message, wait: true });
  deliver = (actor, id, message = `do ${id}`) =>
    this.call("deliver", { to: { actor }, message, id, ttlMs: "Infinity" });
  run = (...args) => this.deployment.command(...args);
  json = (...args) => this.deployment.commandJson(...args);

  async truck(name) {
    const client = await this.deployment.connect("truck");
    return Object.assign(client, { id: await client.ask(name) });
  }

  untilNoted(name, ...notes) {
    const hasAll = ({ state }) => notes.every((note) => state?.notes.includes(note));
    return until(`the notes ${notes}`, async () => hasAll(await this.show(name)));
  }
}

function testTheApi(fleet) {
  const { call, show, post, deliver } = fleet;

  test("post runs onMessage, and with wait gives its result or says that it was parked", async () => {
    const to = { actor: "posted" };
    assert.deepEqual(await call("post", { to, message: "note a" }), { status: 202 });
    assert.deepEqual(await post("posted", "note b"), { status: 200, result: ["a", "b"] });
    assert.deepEqual((await call("post", { to, base64: "AP8=", wait: true })).result, { base64: "AP8=" });
    assert.partialDeepStrictEqual(await post("posted", "reject x"), { status: 422, code: "HS_CALLBACK_FAILED" });
  });

  test("a request that is being retried holds up no other", async (t) => {
    const dependency = gate(t);
    const stuck = await call("post", {
      to: { actor: "stuck" },
      message: `needs ${dependency.path}`,
      wait: true,
      timeoutMs: 20,
    });
    assert.deepEqual([stuck.status, stuck.code], [504, "HS_NO_ANSWER"]);
    assert.deepEqual((await post("stuck", "note passed")).result, ["passed"]);
    await until("the retry", async () => (await show("stuck")).retrying.length === 1);
    dependency.open();
    await until("the success", async () => (await show("stuck")).retrying.length === 0);
  });

  test("deliveries wait for an offline actor, which shows them, and can be cancelled", async () => {
    const name = "../a&b=ü {x}";
    await deliver(name, "one");
    await call("deliver", { to: { actor: name }, message: "do two", id: "two", ttlMs: 60_000 });
    await post(name, "timer silent");
    const shown = await show(name);
    assert.partialDeepStrictEqual(shown, {
      ...{ status: 200, protocol: "truck", name, state: { notes: [] }, timers: [{ name: "silent" }], deliveries: 2 },
      mailbox: [{ id: "one", encoded: "do one", expiresAt: "Infinity", timesSent: 0 }, { id: "two" }],
    });
    assert.ok(Math.abs(shown.mailbox[1].expiresAt + 3_540_000 - shown.timers[0].dueAt) < 30_000);
    assert.deepEqual(await call("cancel", { to: { actor: name }, id: "one" }), { status: 202 });
    await fleet.untilNoted(name, "one cancelled");
    assert.equal(await (await fleet.truck(name)).next(), "do two");
  });

  test("{ actor } is a target of connections, send, ask and close", async () => {
    const [truck, to] = [await fleet.truck("online"), { actor: "online" }];
    await fleet.truck("bystander");
    const { connections } = await call("connections?actor=online");
    assert.deepEqual(
      connections.map(({ id, actor }) => [id, actor]),
      [[truck.id, "online"]],
    );
    assert.deepEqual((await call("send", { to, message: "hello", wait: true })).written, [truck.id]);
    const asking = call("ask", { to, message: "who", token: "t" });
    assert.deepEqual(await truck.take(2), ["hello", "who"]);
    truck.send("answer t");
    assert.equal((await asking).answer, "online");
    await call("close", { to });
    await fleet.untilNoted("online", "closed server");
  });

  test("the pages of the list have every actor", async () => {
    // A name of over 64 bytes keeps Redis from packing its hash, which it would scan in one step.
    const names = range(40).map((at) => `paged-${at}`.padEnd(70, "@"));
    await Promise.all(names.map((name) => post(name, "note a")));
    const pages = [await call("actors?limit=5")];
    while (pages.at(-1).next) pages.push(await call(`actors?limit=5&cursor=${pages.at(-1).next}`));
    assert.ok(pages.length > 1);
    assert.ok(new Set(names).isSubsetOf(new Set(pages.flatMap(({ actors }) => actors))));
    assert.equal((await call(`actors?cursor=${pages[0].next.slice(1)}`)).status, 400);
  });

  test("erase leaves nothing, though onClose and onSettled write state", async () => {
    const truck = await fleet.truck("erased");
    await Promise.all([deliver("erased", "one"), deliver("erased", "two"), post("erased", "timer silent")]);
    assert.deepEqual(await call("erase", { to: { actor: "erased" } }), { status: 200 });
    await truck.closed;
    assert.partialDeepStrictEqual(await show("erased"), { status: 404, code: "HS_NOT_FOUND" });
  });

  test("says what is wrong with a request", async () => {
    const [to, delivery] = [{ actor: "a" }, { to: { actor: "a" }, message: "x", id: "1", ttlMs: 1 }];
    for (const [args, message] of [
      [["deliver", { ...delivery, ttlMs: Infinity }], /ttlMs must be .* "Infinity"/],
      [["deliver", { ...delivery, ttlMs: undefined }], /ttlMs must be/],
      [["deliver", { ...delivery, ttlMs: -1 }], /ttlMs must be/],
      [["deliver", { ...delivery, id: "" }], /delivery's id is text/],
      [["deliver", { ...delivery, message: 7 }], /cannot be encoded/],
      [["post", { to: { user: "a" }, message: "x" }], /required property 'actor'/],
      [["post", { to: { actor: ["a", "b"] }, message: "x" }], /to.actor must be string/],
      [["post", { to }], /either `message`/],
      [["post", `{"to":{"actor":"a"},"message":${"[".repeat(5000)}${"]".repeat(5000)}}`], /nested more than/],
      [["erase", { to: { ...to, protocol: "mqtt" } }], /mqtt has no actors/],
      [["actor?name="], /actor's name is text/],
    ]) {
      const reply = await call(...args);
      assert.match(reply.message, message);
      assert.equal(reply.status, 400);
    }
  });
}

describe("actors through the HTTP API, in memory", () => {
  const fleet = new Fleet();
  before(async () => {
    fleet.deployment = await Deployment.start(APP, { mode: "memory", env });
  });
  after(() => fleet.deployment.stop());
  testTheApi(fleet);
});

describe("actors that only the workers' app has", () => {
  const fleet = new Fleet();
  const { call, show, post, deliver, run } = fleet;
  const redis = (use) => withRedis(fleet.deployment.redis.url, use);
  before(async () => {
    fleet.deployment = new Deployment(APP, await startRedis(), env);
    await Promise.all([fleet.deployment.add("gateway", { RELEASE: "first" }), fleet.deployment.add("worker")]);
    await until("the worker to announce its actors", async () => (await call("actors")).status === 200);
  });
  after(() => fleet.deployment.stop().then(() => fleet.deployment.redis.stop()));

  describe("through the HTTP API", () => testTheApi(fleet));

  test("the commands post, deliver, show, list and cancel, and print no terminal escapes from a name", async () => {
    const name = "e\x1b[2J\x9bve";
    const [posted, ...others] = await Promise.all([
      fleet.json("actors", "post", name, '{"km":7}', "--as", "json", "--wait"),
      run("actors", "deliver", name, "do\x1b it", "--id", "cmd-1", "--ttl", "forever"),
      run("actors", "deliver", "later", "do it", "--id", "cmd-2", "--ttl", "90d"),
      post(name, "timer silent"),
    ]);
    assert.deepEqual([posted, others.map(({ status }) => status)], [{ result: { km: 7 } }, [0, 0, 200]]);
    const [shown, later, listed] = await Promise.all([
      run("actors", "show", name),
      fleet.json("actors", "show", "later"),
      run("actors", "list"),
    ]);
    assert.match(shown.output + listed.output, /^[ -~\n…ü]+$/);
    assert.match(shown.output, /notes: \[\].*silent +in \d+ min.*1 message.*cmd-1 +0 +never +do\\x1b it/s);
    assert.equal(Math.round((later.mailbox[0].expiresAt - Date.now()) / 86_400_000), 90);
    assert.match(listed.output, /^truck +e\\x1b\[2J\\x9bve$/m);
    await run("actors", "cancel", name, "cmd-1");
    await fleet.untilNoted(name, "cmd-1 cancelled");
  });

  test("--actor names connections, and a trace follows it", async (t) => {
    const tracing = new Halfsync(["trace", "--actor", "named", "--json"], fleet.deployment.env);
    t.after(() => tracing.kill());
    await tracing.until("it traces", () => /Tracing/.test(tracing.output));
    const truck = await fleet.truck("named");
    const [listed] = await Promise.all([run("connections", "-a", "named"), run("send", "-a", "named", "hello")]);
    assert.match(listed.output, new RegExp(`USER +ACTOR +GROUPS\n${truck.id} .* named +-$`));
    assert.equal(await truck.next(), "hello");
    await tracing.until("the message", () => tracing.logs.some(({ base64 }) => base64 === btoa("hello\r\n")));
    await run("kick", "--actor", "named");
    await fleet.untilNoted("named", "closed server");
  });

  test("an actor's parked events and frames are shown, replayed, and erased with it", async () => {
    const park = async (name) => {
      (await fleet.truck(name)).send("reject frame", "note sent");
      await Promise.all([post(name, "reject post"), post(name, "rejectLater timer"), fleet.untilNoted(name, "sent")]);
      await until("the timer", async () => (await show(name)).timers.length === 0);
    };
    await Promise.all([park("repaired"), park("private-person")]);
    const [listed, shown, events] = await Promise.all([
      run("parked", "list", "--actor", "repaired"),
      run("parked", "show", "--actor", "repaired"),
      fleet.json("parked", "show", "--actor", "repaired"),
    ]);
    assert.equal(listed.output.match(/ (frame|post|timer) +- +repaired /g).length, 3);
    assert.match(shown.output, /Kind: +post\nProtocol: truck\nActor: +repaired\n.*?Body:\n {2}'reject post'/s);
    assert.deepEqual(Object.fromEntries(events.map(({ kind, body, payload }) => [kind, body ?? payload.text])), {
      frame: "reject frame\r\n",
      post: "reject post",
      timer: "reject timer",
    });

    const ids = events.map(({ id }) => id);
    const done = await Promise.all([
      fleet.json("parked", "replay", ...ids),
      fleet.json("actors", "erase", "private-person"),
    ]);
    assert.deepEqual(done, [{ queued: 3, left: 0 }, { dropped: 3 }]);
    await fleet.untilNoted("repaired", "replayed frame", "replayed post", "replayed timer");
    let holders;
    await until(
      () => `no trace of the name in ${holders}`,
      async () => {
        holders = await redis((client) => keysThatHold(client, "private-person"));
        return holders.length === 0;
      },
    );
  });

  test("connect(app) erases too, behind its earlier calls", async (t) => {
    const { REDIS_URL: redisUrl, HALFSYNC_PREFIX: prefix } = fleet.deployment.env;
    const client = connect(app, { redisUrl, prefix });
    t.after(() => client.close());
    const actor = client.to({ actor: "brief" });
    await Promise.all([actor.deliver("x", { id: "1", ttlMs: Infinity }), actor.erase()]);
    assert.equal(await actor.inspect(), undefined);
    await assert.rejects(actor.deliver(7, { id: "1", ttlMs: 1 }), { code: "HS_BAD_MESSAGE" });
  });

  test("the command says when a delivery's id is already waiting", async () => {
    const deliverAs = async (text) =>
      (await run("actors", "deliver", "twice", text, "--id", "1", "--ttl", "1h")).output;
    assert.match(await deliverAs("first"), /^The message is in the mailbox\./);
    assert.match(await deliverAs("second"), /already waiting, so nothing has changed/);
    assert.partialDeepStrictEqual(await show("twice"), { deliveries: 1, mailbox: [{ encoded: "first" }] });
  });

  test("a mistaken command says what is wrong, and exits with 1", async () => {
    const delivery = ["actors", "deliver", "mistaken", "7", "--id", "1", "--ttl"];
    const check = async ([args, message]) => {
      const { status, output } = await run(...args);
      assert.match(output, message);
      assert.equal(status, 1);
    };
    const cases = [
      [["actors", "show", "nobody"], /Nothing is kept.*HS_NOT_FOUND/],
      [["actors", "list", "-p", "mqtt"], /"mqtt".* Try: truck/],
      [[...delivery, "60"], /--ttl takes a time/],
      [[...delivery, "1h", "--as", "json"], /was parked: The message cannot be encoded.*HS_BAD_MESSAGE/s],
    ];
    await Promise.all(cases.map(check));
    assert.match((await run("parked", "drop", "--actor", "mistaken")).output, /Dropped 1 /);
  });

  test("status and metrics show a slow hand-over, retries and a full mailbox, and the page names no actor", async (t) => {
    const { deployment } = fleet;
    const dependency = gate(t);
    const old = await fleet.truck("secret-truck");
    old.send(`needs ${dependency.path}`);
    await until("the retry", async () => (await show("secret-truck")).retrying.length > 0);
    assert.match(
      (await run("actors", "show", "secret-truck")).output,
      new RegExp(`onFrame +${old.id} +\\d+ .* not yet`),
    );
    await until("a worker counts the retry", async () =>
      /^(worker|lf) .* [1-9] +[\d.]+ +[\d.]+$/m.test((await run("status")).output),
    );
    (await deployment.connect("truck")).send("secret-truck");
    await until("the hand-over", async () => (await show("secret-truck")).waiting.length > 0);
    // Backdates the hand-over, which saves waiting a minute.
    await redis((client) => client.zincrby(keyOf(deployment, "actors:truck:handing-over"), -60_000, "secret-truck"));
    await redis((client) => client.config("SET", "maxmemory", 2 ** 26));
    let count = 0;
    await until(
      "a refusal",
      async () => (await deliver("secret-box", `${count++}`, "x".repeat(2 ** 18))).status === 429,
    );
    await until("the mailbox", () => deployment.gateway.metric("halfsync_actor_full_mailboxes"));

    const { output } = await run("status");
    assert.match(output, /^ACTORS OF +STORED .*\ntruck +\d+ /m);
    assert.match(
      output,
      new RegExp(`take over an actor of truck\\.\n +Actor: "secret-truck", which waits for the close of ${old.id}\\.`),
    );
    assert.match(output, /actors? of truck (is|are) retrying/);
    assert.match(output, /1 full mailbox\..*\n +Actor: "secret-box"/);
    const [view, metrics] = await Promise.all(
      ["status-view", "metrics"].map(async (path) => (await fetch(`${deployment.gateway.httpUrl}/${path}`)).text()),
    );
    assert.match(view, /slow-hand-over.*actor-full/);
    assert.match(metrics, /^halfsync_actor_hand_overs\{protocol="truck"\} 1$/m);
    assert.ok((await deployment.gateway.metric("halfsync_actor_hand_over_age_seconds")) >= 60);
    assert.doesNotMatch(view + metrics, /secret/);
  });

  test("a protocol that the gateway lacks altogether is reached by its name", async () => {
    await fleet.deployment.add("worker", { RELEASE: "third" });
    const delivery = { to: { actor: "north", protocol: "depot" }, message: "open", id: "1", ttlMs: 60_000 };
    await until("the announcement", async () => (await call("deliver", delivery)).status === 202);
    await until(
      "the delivery",
      async () => (await call("actor?name=north&protocol=depot")).mailbox?.[0]?.encoded === "open",
    );
    assert.match((await show("north")).message, /Several protocols have actors/);
  });
});

/** The keys that have this text in their name or their content. */
async function keysThatHold(client, text) {
  await client.config("SET", "rdbcompression", "no");
  const keys = await client.keys("*");
  const dumps = await Promise.all(keys.map((key) => client.dumpBuffer(key)));
  return keys.filter((key, at) => key.includes(text) || dumps[at]?.includes(text));
}
