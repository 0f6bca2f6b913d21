import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { range } from "../behaviour/suite.ts";
import { until } from "../harness/until.ts";
import { StuckRig } from "./stuck-rig.ts";

for (const mode of ["memory", "hsha"]) {
  describe(`an operator gets out, in ${mode} mode`, { concurrency: true }, () => {
    const rig = new StuckRig();
    const { call, show, device, untilRetrying, untilClosed } = rig;
    const post = (actor, message) => call("post", { to: { actor }, message });
    const untilGivenUp = (to) => until("a failure", async () => (await call("give-up", { to })).events === 1);
    before(() => rig.start({ mode }));
    after(() => rig.stop());

    test("giving up an actor's failing frame, post and timer lets its device log in again", async () => {
      const old = await device("locked");
      old.send("fail frame");
      await Promise.all([post("locked", "fail post"), post("locked", "timer fail timer")]);
      await untilRetrying("locked", 3);
      const next = await device("locked");
      assert.deepEqual(await call("give-up", { to: { actor: "locked" } }), { status: 200, events: 3 });
      assert.equal(await next.ask("ping"), "ok locked");
      assert.equal((await untilClosed(old)).reason, "error");
      await untilRetrying("locked", 0);
    });

    test("giving up a connection ends only its own retries, attached or not", async () => {
      const [plain, attached, other] = await Promise.all([device(), device("shared"), device()]);
      for (const client of [plain, attached, other]) client.send("fail frame");
      await post("shared", "fail post");
      await untilRetrying("shared", 2);
      for (const client of [plain, attached]) await untilGivenUp({ connection: client.id });
      await Promise.all([plain, attached].map(untilClosed));
      assert.deepEqual([(await show("shared")).retrying.length, other.isClosed], [1, false]);
    });

    test("giving up a connection ends its failing task", async () => {
      const client = await device();
      await client.ask("task");
      await untilGivenUp({ connection: client.id });
      assert.equal(await client.next(), "task failed");
    });

    test("give-up says when nothing fails, or no place is named", async () => {
      assert.deepEqual(await call("give-up", { to: { connection: "nobody" } }), { status: 200, events: 0 });
      assert.deepEqual(await call("give-up", { to: { actor: "nobody" } }), { status: 200, events: 0 });
      assert.equal((await call("give-up", { to: {} })).status, 400);
    });

    test("parking takes the posts that wait, and leaves deliveries and later posts", async () => {
      await Promise.all(range(20).map(() => post("flooded", "fail post")));
      await call("deliver", { to: { actor: "flooded" }, message: "m", id: "m", ttlMs: "Infinity" });
      await untilRetrying("flooded", 20);
      assert.deepEqual(await call("park", { to: { actor: "flooded" } }), { status: 200, parked: 20 });
      assert.equal((await call("post", { to: { actor: "flooded" }, message: "later", wait: true })).status, 200);
      assert.partialDeepStrictEqual(await show("flooded"), { state: { posts: 1 }, deliveries: 1, inboxBytes: 0 });
    });

    test("parking stops an actor that posts to itself without end", async () => {
      await post("looping", { hops: 1e9, width: 1, isOwn: true });
      await until("the loop", async () => (await show("looping")).state?.posts > 10);
      assert.deepEqual(await call("park", { to: { actor: "looping" } }), { status: 200, parked: 1 });
      assert.equal((await show("looping")).inboxBytes, 0);
    });

    test("erasing gives up a failing frame, and its connection has its close", async () => {
      const client = await device("failing");
      client.send("fail frame");
      await untilRetrying("failing");
      assert.deepEqual(await call("erase", { to: { actor: "failing" } }), { status: 200 });
      await untilClosed(client);
    });

    const obstacles = {
      "an onClose that fails": async (actor) => (await device(actor)).ask("on-close fail"),
      "an onClose that never returns": async (actor) => (await device(actor)).ask("on-close hang"),
      "an onMessage that never returns": (actor) => post(actor, "hang"),
      "an onSettled that delivers again": (actor) =>
        call("deliver", { to: { actor }, message: "m", id: "again", ttlMs: "Infinity" }),
      "posts to itself without end": (actor) => post(actor, { hops: 1e9, width: 1, isOwn: true }),
    };
    for (const [obstacle, obstruct] of Object.entries(obstacles)) {
      test(`an actor is erased in spite of ${obstacle}`, async () => {
        const actor = obstacle.replaceAll(" ", "-");
        await obstruct(actor);
        assert.deepEqual(await call("erase", { to: { actor }, timeoutMs: 6000 }), { status: 200 });
        assert.equal((await show(actor)).status, 404);
        assert.equal(await (await device(actor)).ask("ping"), `ok ${actor}`);
      });
    }

    if (mode === "memory") return;
    test("the commands give up and park, and say what they did", async () => {
      const client = await device("commanded");
      client.send("fail frame");
      await post("commanded", "fail post");
      await untilRetrying("commanded", 2);
      const { deployment } = rig;
      assert.match((await deployment.command("actors", "park", "commanded")).output, /^Parked 1 post\./);
      assert.deepEqual(await deployment.commandJson("give-up", "--connection", client.id), { events: 1 });
      await untilClosed(client);
      const { status, output } = await deployment.command("give-up", "--actor", "commanded");
      assert.deepEqual([status, /Nothing is failing/.test(output)], [1, true]);
      const parked = await deployment.commandJson("parked", "list");
      assert.deepEqual(parked.flatMap(({ actor, error }) => (actor === "commanded" ? error.message : [])).sort(), [
        "An operator parked the actor's posts.",
        "failed frame",
      ]);
    });
  });
}
