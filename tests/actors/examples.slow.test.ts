import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import * as halfsync from "@halfsync/api";
import ocpp from "ocpp-rpc";
import hl7 from "simple-hl7";
import { importModule } from "../../packages/cli/src/loader/import-module.ts";
import { startApp } from "../../packages/testing/src/index.ts";
import { range } from "../behaviour/suite.ts";
import { Postgres } from "../demo/postgres.ts";
import { freePort } from "../harness/child.ts";
import { Deployment } from "../harness/deployment.ts";
import { ROOT } from "../harness/folders.ts";
import { needs } from "../harness/needs.ts";
import { until } from "../harness/until.ts";

const example = (name) => join(ROOT, "examples", name);
const load = (name) => importModule(example(name));

async function deploy(t, name, options, env) {
  const deployment = await Deployment.start(example(name), { mode: "lf", ...options, env: { PORT: "0", ...env } });
  const { REDIS_URL: redisUrl, HALFSYNC_PREFIX: prefix } = deployment.env;
  const outside = halfsync.connect((await load(name)).default, { redisUrl, prefix });
  t.after(() => outside.close().finally(() => deployment.stop()));
  return { deployment, outside };
}

describe("with PostgreSQL", needs("postgres"), () => {
  let postgres;
  const rowsOf = async (sql) => (await postgres.query(sql)).map(Object.values);
  before(async () => {
    postgres = await new Postgres().create();
    process.env.DATABASE_URL = postgres.url;
    for (const name of ["schema.sql", "actors.sql"]) await postgres.query(readFileSync(example(name), "utf8"));
  });
  after(() => postgres.remove());

  test("OCPP, against ocpp-rpc", async (t) => {
    await postgres.query("INSERT INTO chargers VALUES ('CP 1', sha256('a:key')); INSERT INTO tags VALUES ('card')");
    const options = { gateways: 2, workers: 1 };
    const { deployment, outside } = await deploy(t, "ocpp.ts", options, { DATABASE_URL: postgres.url });
    const chargers = [];
    async function charger(gateway, settings = {}, onCall = undefined) {
      const client = new ocpp.RPCClient({
        endpoint: `ws://127.0.0.1:${deployment.running("gateway")[gateway].port("ocpp")}/ocpp`,
        ...{ identity: "CP 1", password: "a:key", protocols: ["ocpp1.6"], strictMode: true, reconnect: false },
        ...settings,
      });
      chargers.push(client);
      if (onCall) client.handle(onCall);
      await client.connect();
      return client;
    }
    const hangUp = () => Promise.all(chargers.splice(0).map((client) => client.close({ force: true })));

    await t.test("only a charger with its own key gets in, and the others are challenged", async () => {
      for (const wrong of [{ password: null }, { password: "a" }, { identity: "CP 2" }, { identity: "\0" }]) {
        const error = await charger(0, wrong).catch((thrown) => thrown);
        assert.deepEqual([error.code, error.response.headers["www-authenticate"]], [401, 'Basic realm="ocpp"']);
      }
      await assert.rejects(charger(0, { protocols: ["ocpp2.0.1"] }), { code: 400 });
    });

    await t.test("a transaction survives a reconnect to another gateway, and counts once", async () => {
      const first = await charger(0, { query: { path: "a/b" } });
      const boot = await first.call("BootNotification", { chargePointVendor: "v", chargePointModel: "m" });
      assert.equal(boot.status, "Accepted");
      assert.deepEqual(await first.call("Authorize", { idTag: "stolen" }), { idTagInfo: { status: "Invalid" } });
      const start = { connectorId: 1, idTag: "card", meterStart: 500, timestamp: "2025-01-01T10:00:00Z" };
      const started = { transactionId: 1, idTagInfo: { status: "Accepted" } };
      assert.deepEqual(await first.call("StartTransaction", start), started);
      const [second] = await Promise.all([charger(1), once(first, "close")]);
      assert.deepEqual(await second.call("StartTransaction", start), started);
      const stop = { transactionId: 1, meterStop: 7500, timestamp: "2025-01-01T11:00:00Z" };
      for (const _ of "12") await second.call("StopTransaction", stop);
      const charge = ["CP 1", 1, new Date(stop.timestamp), "card", "7000"];
      assert.deepEqual(await rowsOf("SELECT * FROM charges"), [charge]);
    });

    await t.test("a bad call is refused, and the charger goes on", async () => {
      const client = await charger(0, { strictMode: false });
      client.sendRaw("not JSON");
      client.sendRaw("{}");
      await assert.rejects(client.call("StopTransaction", {}), { rpcErrorCode: "FormationViolation" });
      await assert.rejects(client.call("Dance", {}), { rpcErrorCode: "NotImplemented" });
      client.sendRaw(JSON.stringify([2, "indented", "Heartbeat", {}], null, 2));
      const [{ message }] = await once(client, "message");
      assert.deepEqual(JSON.parse(message).slice(0, 2), [3, "indented"]);
      await hangUp();
    });

    await t.test("commands wait for the charger, and go one at a time through a reconnect", async () => {
      const actor = outside.to({ actor: "CP 1" });
      await until("the charger is offline", async () => (await actor.inspect()).connections.length === 0);
      const send = (id, ttlMs) => actor.deliver([2, id, "UnlockConnector", { connectorId: 1 }], { id, ttlMs });
      await Promise.all([send("late", 0), ...["a", "b", "c"].map((id) => send(id, 600_000))]);
      const heard = [];
      const silent = await charger(0, {}, ({ messageId }) => heard.push(messageId) && new Promise(() => {}));
      await until("the first command", () => heard.length > 0);
      await silent.call("Heartbeat", {});
      assert.deepEqual(heard.splice(0), ["a"]);
      await hangUp();
      await charger(1, {}, ({ messageId }) => {
        if (heard.push(messageId) === 2) throw ocpp.createRPCError("NotSupported");
        return { status: "Unlocked" };
      });
      const outcomes = () => rowsOf("SELECT id, outcome, reply FROM commands WHERE device = 'CP 1' ORDER BY id");
      await until("every outcome", async () => (await outcomes()).length === 4);
      assert.deepEqual(heard, ["a", "b", "c"]);
      assert.deepEqual(await outcomes(), [
        ["a", "answered", '{"status":"Unlocked"}'],
        ["b", "refused", '"NotSupported"'],
        ["c", "answered", '{"status":"Unlocked"}'],
        ["late", "expired", null],
      ]);
      await hangUp();
    });
  });

  test("the fleet of GPS trackers", async (t) => {
    const { default: app, command } = await load("fleet.ts");
    const server = await startApp(app, { twice: true, allowErrors: true, waitMs: 30_000 });
    const packet = (type, hex = "") => ({ type, serial: 1, body: Buffer.from(hex, "hex") });
    async function tracker(imei) {
      const client = await server.connect("fleet");
      client.send(packet(0x01, `0${imei}`));
      assert.deepEqual(await client.next(), packet(0x01));
      return client;
    }
    const [IMEI, MINUTE] = ["123456789012345", 60_000];
    t.after(() => server.stop());

    await t.test("a command waits for its device, or expires", async () => {
      const send = (id, ttlMs) => server.to({ actor: IMEI }).deliver(command(id, "WHERE#"), { id, ttlMs });
      await Promise.all([send("00000001", MINUTE), send("00000002", 5 * MINUTE)]);
      await server.advance(2 * MINUTE);
      const client = await tracker(IMEI);
      assert.deepEqual(await client.replies(), [packet(0x80, "0a00000002574845524523")]);
      client.send(packet(0x15, "06000000024f4b0002"));
      client.end();
      await client.closed();
      assert.deepEqual(await rowsOf(`SELECT id, outcome, reply FROM commands WHERE device = '${IMEI}' ORDER BY id`), [
        ["00000001", "expired", null],
        ["00000002", "answered", "OK"],
      ]);
    });

    await t.test("silence raises one alarm, ten minutes after the last packet", async () => {
      await server.advance(9 * MINUTE);
      const client = await tracker(IMEI);
      await server.advance(9 * MINUTE);
      client.send(packet(0x13, "4404040002"));
      client.destroy();
      const dueAt = new Date(server.now() + 10 * MINUTE);
      await server.advance(25 * MINUTE);
      assert.deepEqual(await rowsOf("SELECT device, at FROM alarms"), [[IMEI, dueAt]]);
      assert.deepEqual([await server.actors(), server.failures], [[], []]);
    });

    await t.test(
      "many devices' positions share an insert, and are acknowledged only once they are stored",
      async () => {
        const clients = await Promise.all(range(100).map((at) => tracker(String(9e14 + at))));
        await postgres.query("ALTER TABLE positions RENAME TO away");
        // 22.5 degrees north, 45 west.
        for (const client of clients) client.send(packet(0x22, "180b1d112e10cf0269fb2004d3f640001c8f"));
        assert.deepEqual(await clients[0].replies(), []);
        await postgres.query("ALTER TABLE away RENAME TO positions");
        await server.advance(1000);
        for (const client of clients) assert.deepEqual(await client.next(), packet(0x22));
        const sql =
          "SELECT at, latitude, longitude, count(*)::int, count(DISTINCT xmin::text)::int AS inserts FROM positions";
        const [row] = await rowsOf(`${sql} GROUP BY 1, 2, 3`);
        const inserts = row.pop();
        assert.deepEqual(row, [new Date("2024-11-29T17:46:16Z"), 22.5, -45, 100]);
        assert.ok(inserts <= 50, `${inserts} inserts`);
      },
    );
  });
});

test("the HL7 channel, between two ends of simple-hl7", async (t) => {
  const port = await freePort();
  const received = [];
  const receiver = hl7.Server.createTcpServer((error, request, response) => {
    if (error) return;
    const number = Number(request.msg.getSegment("PID").getField(1));
    const count = received.push({ id: request.msg.header.getField(8), number });
    // The receiver hangs up after refusing the fifth message, and goes down without answering the tenth.
    if (count === 5) response.ack.getSegment("MSA").setField(1, "AE");
    if (count === 10) receiver.stop();
    else response.end();
    if (count === 5 || count === 10) response.socket.end();
  });
  receiver.start(port);
  t.after(() => receiver.stop());
  const { deployment, outside } = await deploy(t, "hl7-channel.ts", { workers: 3 }, { FORWARD_PORT: String(port) });
  const channel = outside.to({ protocol: "outbound", actor: "channel" });
  const holds = (count) =>
    until(`${count} in the mailbox`, async () => (await channel.inspect())?.deliveries === count);

  /** Every message has the same control id, as from some real senders. */
  function messageOf(number, time = "20250101000000") {
    const message = new hl7.Message("LAB", "NORTH", "HUB", "SOUTH", time, "", ["ADT", "A01"], "1", "P", "2.5");
    message.addSegment("PID", String(number));
    return message;
  }
  const sender = hl7.Server.createTcpClient({
    host: "127.0.0.1",
    port: deployment.gateway.port("inbound"),
    keepalive: true,
  });
  t.after(() => sender.close());
  const send = (message) =>
    new Promise((resolve, reject) => {
      sender.send(message, (error, ack) =>
        error ? reject(error) : resolve(ack.getSegment("MSA").toString(ack.header.delimiters)),
      );
    });
  async function sendAll(from, to) {
    for (let number = from; number < to; number++) {
      assert.equal(await send(messageOf(number)), "MSA|AA|1");
      if (number % 7 === 0) sender.close();
    }
  }

  await sendAll(0, 9);
  await until("the outage", () => received.length === 10);
  await sendAll(9, 30);
  // The last message is sent again, as after an ACK that was lost.
  sender.close();
  assert.equal(await send(messageOf(29, "20250101000100")), "MSA|AA|1");
  assert.match(await send("not HL7"), /^MSA\|AR/);
  await holds(22);

  receiver.start(port);
  const [first, second] = deployment.workers;
  const killAt = (count, worker) =>
    until("the next kill", () => received.length >= count, 90_000).then(() => worker.kill());
  await Promise.all([
    killAt(15, first),
    killAt(35, second),
    until("the redial", () => received.length > 10, 90_000).then(() => sendAll(30, 60)),
  ]);
  await until("the last message", () => received.at(-1).number === 59);
  await holds(0);

  // The two that were not accepted came again, under the same id.
  assert.deepEqual(
    received.map(({ number }) => number),
    range(60).toSpliced(8, 0, 8).toSpliced(4, 0, 4),
  );
  assert.equal(new Set(received.map(({ id }) => id)).size, 60);
});
