import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { gate, range } from "../behaviour/suite.ts";
import { MODES } from "../harness/deployment.ts";
import { until } from "../harness/until.ts";
import { ActorDriver, newName } from "./driver.ts";

for (const mode of MODES) {
  describe(`actors in ${mode} mode`, () => {
    const driver = new ActorDriver();
    before(() => driver.start({ mode, gateways: 2 }));
    after(() => driver.stop());

    test("frames sent with the login follow onAttach, and the state outlives the connection", async () => {
      const name = newName();
      const first = await driver.client();
      first.send(`attach ${name}`, "add 2", "count", "who");
      assert.deepEqual(await first.take(3), ["attached 0", "count 2", `who ${first.id}`]);
      first.destroy();
      assert.deepEqual((await driver.noted({ event: "close", conn: first.id })).others, []);
      assert.equal(await (await driver.client({ gateway: 1 })).ask(`attach ${name}`), "attached 2 close:client");
    });

    test("a callback may attach and switch mode at once", async () => {
      const client = await driver.client();
      client.send("shout hall", "one", "two");
      assert.deepEqual(await client.take(3), ["attached 0", "hall ONE", "hall TWO"]);
    });

    test("callbacks of members on two gateways, posts and timers never overlap", async () => {
      const name = newName();
      const members = await Promise.all(range(6).map((index) => driver.member(name, { gateway: index })));
      for (const [index, member] of members.entries()) {
        member.send(
          range(10).map(() => "increment 1"),
          `post ${name} increment_1`,
          `timer increment_1+log_${index} 0`,
        );
      }
      await driver.askUntil(members[0], "count", "count 72");
    });

    test("all members get an actor's messages in the same order", async () => {
      const name = newName();
      const members = await Promise.all(range(4).map((index) => driver.member(name, { gateway: index })));
      for (const [index, member] of members.entries()) member.send(range(25).map((at) => `say ${index}.${at}`));
      const [first, ...others] = await Promise.all(members.map((member) => member.take(100)));
      for (const heard of others) assert.deepEqual(heard, first);
      assert.deepEqual(
        first.filter((line) => line.startsWith("2.")),
        range(25).map((at) => `2.${at}`),
      );
    });

    test("an exclusive login waits for the frames and the close of the connection that it replaces", async (t) => {
      const { path, open } = gate(t);
      const name = newName();
      const old = await driver.member(name, { exclusive: true });
      old.send(`needs ${path}; log a`, "log b");
      const next = await driver.client({ gateway: 1 });
      next.send(`login ${name}`, "who");
      await until(
        "the old connection's retry",
        async () => (await driver.deployment.metric("halfsync_retries_total")) > 0,
      );
      assert.equal(await (await driver.member(newName())).ask("count"), "count 0");
      open();
      assert.deepEqual(await next.take(2), ["attached 0 a,b,close:replaced", `who ${next.id}`]);
      await old.closed;
    });

    test("an older login that commits later is the one replaced, after its frames", async (t) => {
      const { path, open } = gate(t);
      const name = newName();
      const [late, winner] = [await driver.client(), await driver.client()];
      late.send("ping", `slow-login ${name} ${path}`, "log late");
      await late.next();
      assert.equal(await winner.ask(`login ${name}`), "attached 0");
      open();
      await driver.askUntil(winner, "show", "log late,close:replaced");
      assert.equal(await winner.ask("who"), `who ${winner.id}`);
    });

    test("of many logins at once, exactly one stays", async () => {
      const name = newName();
      const clients = await Promise.all(range(8).map((index) => driver.client({ gateway: index })));
      for (const client of clients) client.send(`login ${name}`, "add 1");
      await until("seven closes", () => clients.filter(({ isClosed }) => isClosed).length === 7);
      const winner = clients.find(({ isClosed }) => !isClosed);
      await winner.next();
      await driver.askUntil(winner, "who", `who ${winner.id}`);
      assert.equal(await winner.ask("count"), "count 8");
    });

    test("a source that backs off holds up only itself, and keeps its order", async (t) => {
      const { path, open } = gate(t);
      const name = newName();
      const [stuck, free, poster] = [
        await driver.member(name),
        await driver.member(name, { gateway: 1 }),
        await driver.client(),
      ];
      stuck.send(`add 100; needs ${path}`, "count");
      poster.send(
        `tell ${name} log 0; needs ${path}`,
        range(300).map((at) => `tell ${name} log ${at + 1}`),
        "ping",
      );
      await poster.next();
      assert.deepEqual([await free.ask("add 1; count"), await free.ask("show")], ["count 1", "log "]);
      open();
      assert.equal(await stuck.next(), "count 101");
      await driver.askUntil(free, "show", `log ${range(301)}`);
    });

    test("actors that post to each other keep each sender's order", async () => {
      const [from, to] = [newName(), newName()];
      const [sender, reader] = [await driver.member(from), await driver.member(to, { gateway: 1 })];
      sender.send(range(200).map((at) => `post ${to} yield+log_${at}`));
      await driver.askUntil(reader, "show", `log ${range(200)}`);
    });

    test("a timer fires with no connection", async () => {
      const [name, listener] = [newName(), newName()];
      const [client, reader] = [await driver.client(), await driver.member(listener)];
      client.send(`tell ${name} timer ring_${listener} 50`);
      assert.equal(await reader.next(), `${name} rang`);
    });

    test("deliveries are offered in order within the window, again after a reconnect, and settled once", async () => {
      const name = newName();
      const first = await driver.member(name, { exclusive: true });
      first.send("deliver a; deliver b; deliver a; deliver c; deliver d 1; deliver e");
      assert.deepEqual((await first.take(3)).sort(), ["mail a", "mail b", "settled d expired"]);
      const next = await driver.member(name, { gateway: 1, exclusive: true });
      assert.deepEqual(await next.take(2), ["mail a", "mail b"]);
      next.send("ack b; ack b; ack unknown");
      assert.deepEqual(await next.take(2), ["settled b acked", "mail c"]);
      next.send("cancel e; ack a; ack c");
      assert.deepEqual(await next.take(3), ["settled e cancelled", "settled a acked", "settled c acked"]);
      assert.equal(
        await next.ask("show"),
        "log d:expired:0,close:replaced,b:acked:2,e:cancelled:0,a:acked:2,c:acked:1",
      );
    });

    test("deleting cancels a long mailbox, and keeps what is delivered after it", async () => {
      const member = await driver.member(newName());
      member.send(
        `${range(600)
          .map((at) => `deliver m${at}`)
          .join(";")}; add 5; delete; deliver m599`,
      );
      const lines = await member.take(601);
      assert.deepEqual(
        lines.filter((line) => line.startsWith("mail")),
        ["mail m599"],
      );
      assert.equal(new Set(lines.filter((line) => line.endsWith("cancelled"))).size, 600);
      assert.equal(await member.ask("count"), "count 0");
    });

    test("a post that ends its thread is parked, and the actor goes on", async () => {
      const name = newName();
      const member = await driver.member(name);
      member.send(`post ${name} add_1; post ${name} add_10+exit; post ${name} add_100`);
      await driver.askUntil(member, "count", "count 101");
      assert.equal(
        await until("the parked post to be counted", () => driver.deployment.metric("halfsync_events_parked_total")),
        1,
      );
    });
  });
}
