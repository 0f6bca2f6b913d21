import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { until } from "../harness/until.ts";
import { gate, range } from "./suite.ts";

const json = JSON.stringify;

export function messages(driver, mode) {
  describe("groups, users and completions", () => {
    test("a callback that joins a group and sends to it gets its own message, in order", async () => {
      const client = await driver.client();
      client.send('echo 1 + join own + to {"group":"own"} 2 + echo 3 + leave own + to {"group":"own"} lost + echo 4');
      assert.deepEqual(await client.take(4), ["1", "2", "3", "4"]);
    });

    test("messages from one connection to another arrive in the order sent", async () => {
      const [from, to] = await driver.clients(2);
      await to.ask("join ordered + bind orderly + echo in");
      const targets = [{ connection: to.id }, { group: "ordered" }, { user: "orderly" }];
      from.send(range(900).map((n) => `to ${json(targets[n % 3])} ${n}`));
      assert.deepEqual(await to.take(900), range(900).map(String));
    });

    test("a send to several groups reaches each connection once, less those excepted, and within one protocol", async () => {
      const [both, excepted, sender] = await driver.clients(3);
      const foreign = await driver.client({ protocol: "shortTimeout" });
      for (const client of [both, excepted, foreign]) await client.ask("join a + join b + echo in");
      sender.send(`to ${json({ group: ["a", "b"], except: [excepted.id] })} once key`);
      assert.deepEqual(JSON.parse(await sender.next()), { key: "key", written: [both.id], failed: [] });
      assert.deepEqual([await both.next(), await both.ask("count")], ["once", "1"]);
      sender.send(`to ${json({ group: "a", protocol: "shortTimeout" })} across`);
      assert.equal(await foreign.next(), "across");
    });

    test("a message arrives before the close that follows it", async () => {
      const [from, to] = await driver.clients(2);
      from.send(`to {"connection":"${to.id}"} last + kick {"connection":"${to.id}"}`);
      assert.deepEqual(await to.rest(), ["last"]);
    });

    test("of many exclusive logins at once, even repeated ones, exactly one survives", async () => {
      const clients = await driver.clients(20);
      for (const client of clients) client.send(range(40).map(() => "bind device exclusive"));
      await until("19 are closed", () => clients.filter((client) => client.isClosed).length >= 19);
      for (const client of clients.filter((each) => each.isClosed)) {
        assert.equal((await driver.closeOf(client)).reason, "replaced");
      }
      assert.equal(await clients.find((client) => !client.isClosed).ask('to {"user":"device"} survivor'), "survivor");
    });

    test("a keyed message to nobody, or to a connection that is gone, still completes", async () => {
      const [client, gone] = await driver.clients(2);
      gone.destroy();
      await driver.closeOf(gone);
      for (const [target, failed] of [
        [{ group: "empty" }, []],
        [{ connection: [gone.id, "nonsense", "nowhere-1"] }, [gone.id, "nonsense", "nowhere-1"]],
        [{ connection: "*" }, ["*"]],
      ]) {
        assert.deepEqual(JSON.parse(await client.ask(`to ${json(target)} hi k`)), { key: "k", written: [], failed });
      }
    });

    test("every keyed message gets one completion, and a process handles one at a time", async () => {
      const clients = await driver.clients(10);
      const keys = (client) => range(15).map((n) => `slow-${client.id}-${n}`);
      for (const client of clients) client.send(keys(client).map((key) => `keyed ${key}`));
      for (const client of clients) {
        const completions = (await client.take(30))
          .filter((line) => line.startsWith("{"))
          .map((line) => JSON.parse(line));
        assert.deepEqual(completions.map(({ key }) => key).sort(), keys(client).sort());
        for (const { written } of completions) assert.deepEqual(written, [client.id]);
      }
      const notes = driver.notes({ event: "completion" });
      assert.deepEqual(
        notes.filter((note) => note.overlaps > 0),
        [],
      );
      if (mode === "hsha") assert.equal(new Set(notes.map((note) => note.pid)).size, 1);
    });

    test("a completion that waits to be retried holds up no other, and one given up is parked", async (t) => {
      const { path, open } = gate(t);
      const parked = await driver.deployment.metric("halfsync_events_parked_total");
      const client = await driver.client();
      client.send(["doomed", `outage:${path}`, "quick"].map((key) => `to {"group":"empty"} hi ${key}`));
      assert.equal(JSON.parse(await client.next()).key, "quick");
      open();
      assert.equal(JSON.parse(await client.next()).key, `outage:${path}`);
      await driver.reaches("halfsync_events_parked_total", parked + 1);
    });
  });
}
