import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { Child } from "../harness/child.ts";
import { Deployment } from "../harness/deployment.ts";
import { withRedis } from "../harness/redis.ts";
import { until } from "../harness/until.ts";
import { APP, binaryDevice, clientOf, closeReason, completionsOf, device } from "./devices.ts";

let deployment;
let client;
before(async () => {
  deployment = await Deployment.start(APP, { workers: 1 });
  client = clientOf(deployment);
});
after(async () => {
  await client.close();
  await deployment.stop();
});

describe("send", () => {
  test("keeps the order of calls that are not awaited, batches them, and delivers all before a later close", async () => {
    const ada = await device(deployment, "bind ada");
    const lines = Array.from({ length: 5000 }, (_, at) => `line ${at}`);
    const own = clientOf(deployment);
    const to = own.to({ user: "ada" });
    for (const [at, line] of lines.entries()) void to.send(line, at === 10 ? { key: "tenth" } : {});
    void to.close();
    await own.close();

    assert.deepEqual(await ada.rest(), lines);
    assert.equal(await closeReason(deployment, ada.id), "server");
    const batches = await withRedis(deployment.redis.url, async (redis) =>
      redis.mget(await redis.keys("*:client:*:mail")),
    );
    assert.deepEqual(batches, ["6"]);
    await assert.rejects(to.send("late"), { code: "HS_BAD_ARGUMENT", message: /closed/ });
  });

  test("can wait for the outcome", async () => {
    const [a, b] = [await device(deployment, "join room"), await device(deployment, "join room")];
    const outcome = await client.to({ group: "room", except: b.id }).send("hello", { wait: true });
    assert.deepEqual(outcome, { written: [a.id], failed: [] });
    assert.deepEqual(await client.to({ connection: [b.id, "gone-1", "no id"] }).send("hi", { wait: true }), {
      written: [b.id],
      failed: ["gone-1", "no id"],
    });
    assert.deepEqual([await a.next(), await b.next()], ["hello", "hi"]);
    assert.deepEqual(await client.to({ user: "nobody" }).send("hi", { wait: true }), { written: [], failed: [] });
  });

  test("with no protocol, reaches the target in each protocol that can encode the message", async () => {
    const [text, binary] = [await device(deployment, "bind both"), await binaryDevice(deployment, "both")];
    const to = client.to({ user: "both" });
    assert.deepEqual((await to.send("text", { wait: true })).written, [text.id]);
    assert.deepEqual((await to.send(Buffer.of(0xff, 0), { wait: true })).written, [binary.id]);
    assert.deepEqual((await to.write(Buffer.from("A\n"), { wait: true })).written, [text.id, binary.id]);
    assert.deepEqual(await text.take(2), ["text", "A"]);
    await binary.receives("02ff00410a");
    await assert.rejects(to.write(Buffer.of(1), { key: "k" }), { message: /device and binary. Add `protocol`/ });
  });

  test("with a key and no protocol, gets one completion, in the protocol where the target is", async () => {
    const binary = await binaryDevice(deployment, "keyed");
    await client.to({ user: "keyed" }).write(Buffer.of(7), { key: "found" });
    await client.to({ user: "nobody" }).write(Buffer.of(7), { key: "not found", wait: true });
    assert.equal((await completionsOf(deployment, "not found")).length, 1);
    assert.deepEqual(await completionsOf(deployment, "found"), [
      { key: "found", written: [binary.id], failed: [], protocol: "binary" },
    ]);
  });

  test("says what is wrong with a call", async () => {
    const to = client.to({ user: "ada" });
    for (const [call, code, message] of [
      [() => client.to({ user: "a", protcol: "device" }).send("x"), "HS_BAD_ARGUMENT", /not "protcol"/],
      [() => client.to({ user: "a", protocol: "mqtt" }).send("x"), "HS_BAD_ARGUMENT", /It has: device, binary/],
      [() => client.to({}).close(), "HS_BAD_ARGUMENT", /A target is/],
      [() => client.to("ada").close(), "HS_BAD_ARGUMENT", /not "ada"/],
      [() => client.connections({ user: undefined }), "HS_BAD_ARGUMENT", /A user is text/],
      [() => to.send(42), "HS_BAD_MESSAGE", /In device: .* In binary: Only bytes/],
      [() => to.send("x".repeat(2 ** 26 + 1)), "HS_BAD_MESSAGE", /64 MiB/],
      [() => to.write("text"), "HS_BAD_MESSAGE", /takes bytes/],
      [() => to.ask("x"), "HS_BAD_ARGUMENT", /A token is text/],
      [() => to.ask("x", { token: "t", timeoutMs: "5" }), "HS_BAD_ARGUMENT", /timeoutMs/],
      [() => clientOf(deployment, { redisUrl: "" }).connections(), "HS_BAD_SETTING", /REDIS_URL is not set/],
    ]) {
      await assert.rejects(call(), { code, message });
    }
  });
});

describe("ask", () => {
  test("resolves with the answer, which keeps its types, and frees the token", async () => {
    const meter = await device(deployment, "bind meter");
    for (const [asker, reply, value] of [
      [client, "42", "42"],
      [clientOf(deployment), "rich", { bytes: Buffer.of(0, 255), seen: new Set([1n]) }],
    ]) {
      const asking = asker.to({ user: "meter" }).ask("read", { token: "t" });
      assert.equal(await meter.next(), "read");
      await meter.ask(`answer t ${reply}`);
      assert.deepEqual(await asking, value);
    }
  });

  test("fails without waiting when the target is offline", async () => {
    for (const target of [{ user: "nobody" }, { group: "empty" }, { connection: "gone-1" }]) {
      await assert.rejects(client.to(target).ask("x", { token: "t", timeoutMs: 3_600_000 }), { code: "HS_OFFLINE" });
    }
  });

  test("times out", async () => {
    const { id } = await device(deployment);
    await assert.rejects(client.to({ connection: id }).ask("x", { token: "t", timeoutMs: 50 }), {
      code: "HS_NO_ANSWER",
    });
  });

  test("allows one request for each token, across clients, and does not send the second", async () => {
    const meter = await device(deployment);
    const first = client.to({ connection: meter.id }).ask("first", { token: "one" });
    assert.equal(await meter.next(), "first");
    for (const asker of [client, clientOf(deployment), clientOf(deployment)]) {
      await assert.rejects(asker.to({ connection: meter.id }).ask("second", { token: "one" }), {
        code: "HS_TOKEN_IN_USE",
      });
    }
    assert.equal(await meter.ask("answer one yes"), "ok");
    assert.equal(await first, "yes");
  });

  for (const kind of ["connection", "user", "group"]) {
    test(`takes an answer only from the ${kind} that it asked`, async () => {
      const asked = await device(deployment, `bind ${kind}`, `join ${kind}`);
      const other = await device(deployment, "bind other");
      const asking = client.to({ [kind]: kind === "connection" ? asked.id : kind }).ask("who", { token: "who" });
      await asked.next();
      await other.ask("answer who other");
      await asked.ask("answer who asked");
      assert.equal(await asking, "asked");
    });
  }

  test("takes a user's answer from its next connection", async () => {
    const old = await device(deployment, "login roamer");
    const asking = client.to({ user: "roamer" }).ask("where", { token: "where" });
    await old.next();
    await device(deployment, "login roamer", "answer where here");
    assert.equal(await asking, "here");
  });

  test("from a callback, is refused for its own connection or user, and works for another", async () => {
    const [asker, other] = [await device(deployment, "bind self"), await device(deployment)];
    assert.equal(await asker.ask(`ask connection ${asker.id}`), "HS_ASK_SELF");
    assert.equal(await asker.ask("ask user self"), "HS_ASK_SELF");
    asker.send(`ask connection ${other.id}`);
    assert.equal(await other.next(), "ping");
    other.send("answer inner pong");
    assert.equal(await asker.next(), "pong");
  });
});

describe("connections", () => {
  test("says who is online, where and since when", async () => {
    const earliest = Date.now();
    const lin = await device(deployment, "bind lin", "join red", "join blue");
    const [{ openedAt, framesPerSecond, bytesPerSecond, ...info }, ...others] = await client.connections({
      user: "lin",
    });
    assert.deepEqual(info, {
      id: lin.id,
      protocol: "device",
      gateway: lin.id.split("-")[0],
      user: "lin",
      groups: ["red", "blue"],
      transport: "tcp",
      remoteAddress: "127.0.0.1",
      remotePort: lin.socket.localPort,
    });
    assert.deepEqual(others, []);
    assert.ok(framesPerSecond > 0 && bytesPerSecond > framesPerSecond);
    assert.ok(openedAt >= earliest && openedAt <= Date.now());
    lin.destroy();
    await until("it is gone", async () => (await client.connections({ group: "red" })).length === 0);
  });

  test("lists a whole protocol, or all, over several pages", async () => {
    const before = (await client.connections()).length;
    const ids = [];
    while (ids.length < 2100) {
      ids.push(...(await Promise.all(Array.from({ length: 100 }, async () => (await device(deployment)).id))));
    }
    const listed = await client.connections({ protocol: "device" });
    assert.deepEqual(new Set(listed.slice(-ids.length).map(({ id }) => id)), new Set(ids));
    assert.ok(listed.every(({ protocol }) => protocol === "device"));
    assert.equal((await client.connections()).length, before + ids.length);
  });
});

test("a script that never closes its client ends by itself, and loads ioredis only at its first call", async () => {
  const meter = await device(deployment, "bind scripted");
  const script = `
    import { createRequire } from "node:module";
    import { connect } from "${new URL("../../packages/api/src/index.ts", import.meta.url)}";
    import { loadApp } from "${new URL("../../packages/cli/src/load-app.ts", import.meta.url)}";
    const client = connect(await loadApp("${APP}"));
    const hasRedis = () => Object.keys(createRequire("${APP}").cache).some((path) => path.includes("ioredis"));
    console.log(hasRedis(), (await client.connections({ user: "scripted" })).length, hasRedis());
    client.to({ user: "scripted" }).send("last words");`;
  const child = new Child(process.execPath, ["--input-type=module", "-e", script], { env: deployment.env });
  assert.equal(await child.exited, 0, child.output);
  assert.ok(child.lines.includes("false 1 true"), child.output);
  assert.equal(await meter.next(), "last words");
});
