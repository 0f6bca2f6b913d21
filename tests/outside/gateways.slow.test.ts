import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { gatewayIdOf } from "../faults/setup.ts";
import { Child, freePort } from "../harness/child.ts";
import { LineClient } from "../harness/client.ts";
import { Deployment } from "../harness/deployment.ts";
import { scratchFolder } from "../harness/folders.ts";
import { needs } from "../harness/needs.ts";
import { until } from "../harness/until.ts";
import { APP, clientOf, closeReason, completionsOf, greet } from "./devices.ts";
import { request, TOKEN } from "./http.ts";

const idsOf = (connections) => connections.map(({ id }) => id).sort();

for (const mode of ["hsha", "lf"]) {
  describe(`two gateways behind HAProxy, ${mode}`, needs("haproxy"), () => {
    let deployment;
    let haproxy;
    let port;
    let client;
    const folder = scratchFolder({ after });

    before(async () => {
      deployment = await Deployment.start(APP, { mode, gateways: 2, env: { HALFSYNC_API_TOKEN: TOKEN } });
      client = clientOf(deployment);
      port = await freePort();
      const servers = deployment
        .running("gateway")
        .map((each) => `server g${each.pid} 127.0.0.1:${each.port("device")}`);
      const timeouts = ["connect", "client", "server"].map((name) => `timeout ${name} 5m`);
      const lines = [
        "listen devices",
        "mode tcp",
        "balance roundrobin",
        `bind 127.0.0.1:${port}`,
        ...timeouts,
        ...servers,
      ];
      writeFileSync(join(folder, "haproxy.cfg"), `${lines.join("\n")}\n`);
      haproxy = new Child("haproxy", ["-db", "-n", "200", "-f", join(folder, "haproxy.cfg")]);
      const probe = await haproxy.until("it listens", () => LineClient.connect(port).catch(() => false));
      (await greet(probe)).destroy();
    });
    after(async () => {
      await client.close();
      await haproxy?.kill();
      await deployment.stop();
    });

    /** Two devices, one on each gateway. */
    async function pair(...lines) {
      const devices = [];
      while (devices.length < 2) devices.push(await greet(await LineClient.connect(port), ...lines));
      assert.notEqual(gatewayIdOf(devices[0]), gatewayIdOf(devices[1]));
      return devices;
    }

    test("a keyed message to a group reaches both, and gets one merged completion", async () => {
      const members = [...(await pair("join room")), ...(await pair("join room"))];
      members[0].send("shout room inside");
      for (const member of members) assert.equal(await member.next(), "inside");
      assert.equal(await members[0].next(), "ok");
      const { written, failed } = await client.to({ group: "room" }).send("outside", { key: "outside", wait: true });
      assert.deepEqual([written.sort(), failed], [idsOf(members), []]);
      for (const member of members) assert.equal(await member.next(), "outside");
      for (const key of ["outside", "inside"]) {
        const completions = await completionsOf(deployment, key);
        assert.deepEqual(
          completions.map((each) => [each.written.sort(), each.failed]),
          [[idsOf(members), []]],
        );
      }
    });

    test("a user on both gets every message, in order, before the close", async () => {
      const devices = await pair("bind twice");
      const lines = Array.from({ length: 300 }, (_, at) => `line ${at}`);
      const to = client.to({ user: "twice" });
      await Promise.all([...lines.map((line) => to.send(line)), to.close()]);
      for (const each of devices) assert.deepEqual(await each.rest(), lines);
    });

    test("an exclusive login evicts the older one on the other gateway", async () => {
      const [older, newer] = await pair("login solo");
      assert.equal(await closeReason(deployment, older.id), "replaced");
      assert.deepEqual(idsOf(await client.connections({ user: "solo" })), [newer.id]);
    });

    test("of two exclusive logins that race, exactly one survives", async () => {
      for (let round = 0; round < 25; round++) {
        const rivals = await pair();
        for (const rival of rivals) rival.send(`login racer${round}`);
        for (const rival of rivals) assert.equal(await rival.next(), "ok");
        const loser = await until("one is closed", () => rivals.find((rival) => rival.isClosed));
        const winner = rivals.find((rival) => rival !== loser);
        assert.deepEqual(idsOf(await client.connections({ user: `racer${round}` })), [winner.id]);
        assert.equal(await winner.ask("echo alive"), "alive");
        assert.equal(await closeReason(deployment, loser.id), "replaced");
      }
    });

    test("ask reaches a device on either, from a client and through one gateway's API", async () => {
      for (const meter of await pair()) {
        const to = { connection: meter.id };
        const direct = client.to(to).ask("first", { token: "direct" });
        assert.equal(await meter.next(), "first");
        const taken = await request(deployment.gateway, "ask", { to, message: "never", token: "direct" });
        assert.equal(taken.code, "HS_TOKEN_IN_USE");
        const overHttp = request(deployment.gateway, "ask", { to, message: "second", token: "http" });
        assert.equal(await meter.next(), "second");
        meter.send("answer http 2", "answer direct 1");
        assert.deepEqual([await direct, await overHttp], ["1", { status: 200, answer: "2" }]);
      }
    });

    test("pages span both, whichever gateway serves each", async () => {
      const members = [...(await pair("join paged")), ...(await pair("join paged")), ...(await pair("join paged"))];
      const listed = [];
      for (let [turn, cursor] = [0, ""]; cursor !== undefined; turn++) {
        const page = await request(deployment.running("gateway")[turn % 2], `connections?group=paged&limit=2${cursor}`);
        assert.deepEqual([page.connections.length, page.total], [2, 6]);
        listed.push(...page.connections);
        cursor = page.next && `&cursor=${page.next}`;
      }
      assert.deepEqual(idsOf(listed), idsOf(members));
    });

    if (mode === "lf") return;
    test("when one gateway is killed, a send that waits for its receipt still settles", async () => {
      const devices = await pair("join last");
      await deployment.gateway.kill();
      const lost = await until("its device is closed", () => devices.find((each) => each.isClosed));
      const { id } = devices.find((each) => each !== lost);
      const outcome = await client.to({ connection: idsOf(devices) }).send("still there?", { wait: true });
      assert.deepEqual(outcome, { written: [id], failed: [lost.id] });
      assert.deepEqual(idsOf(await client.connections({ group: "last" })), [id]);
    });
  });
}
