import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { importModule } from "../../packages/cli/src/loader/import-module.ts";
import { Child } from "../harness/child.ts";
import { ROOT, scratchFolder } from "../harness/folders.ts";
import { needs } from "../harness/needs.ts";
import { until } from "../harness/until.ts";
import { exchange } from "./bytes.ts";
import { deploy, example } from "./examples.ts";
import { Postgres } from "./postgres.ts";

describe("with PostgreSQL", needs("postgres"), () => {
  let postgres;
  before(async () => {
    postgres = await new Postgres().create();
    await postgres.query(readFileSync(example("schema.sql"), "utf8"));
  });
  after(() => postgres.remove());

  test("the tracker acknowledges a position only once it is stored, and stores it once", async (t) => {
    const { gt06 } = await importModule(join(ROOT, "packages/demo/src/gt06-codec.ts"));
    const packet = (type, serial, body = "") => gt06.encode({ type, serial, body: Buffer.from(body, "hex") });
    const deployment = await deploy(t, "tracker.ts", { DATABASE_URL: postgres.url });
    const port = deployment.gateway.port("tracker");
    const login = packet(0x01, 1, "0123456789012345");
    // 22.5 degrees north, 45 west.
    const position = packet(0x12, 2, "180b1d112e10cf0269fb2004d3f640001c8f");
    const answers = Buffer.concat([packet(0x01, 1), packet(0x12, 2)]);
    assert.equal((await exchange(port, position)).length, 0);

    await postgres.stop();
    let answered;
    const waiting = exchange(port, Buffer.concat([login, position])).then((bytes) => {
      answered = bytes;
    });
    await deployment.workers[0].logged(/will be tried again/);
    assert.equal(answered, undefined);
    await postgres.start();
    await waiting;
    assert.deepEqual(answered, answers);

    assert.deepEqual(await exchange(port, Buffer.concat([login, position])), answers);
    assert.deepEqual(await postgres.query("SELECT * FROM positions"), [
      { device: "123456789012345", at: new Date("2024-11-29T17:46:16Z"), latitude: 22.5, longitude: -45 },
    ]);

    // Other types of position in the same second, an unknown type, and heartbeats, all behind damage.
    const others = [0x22, 0x26, 0xa0].map((type, index) => [
      type,
      3,
      `180b1d112e10cf0269fb3${index}04d3f640001c8f01cc`,
    ]);
    const heartbeats = Array.from({ length: 12 }, (_, serial) => [0x13, serial, "4004040001"]);
    const intact = [...others, ...heartbeats];
    const damaged = [Buffer.of(0x78), login.with(2, login[2] + 1), login, packet(0x94, 9, "00"), Buffer.of(0x78)];
    assert.deepEqual(
      await exchange(port, Buffer.concat([...damaged, ...intact.map((each) => packet(...each))])),
      Buffer.concat([packet(0x01, 1), ...intact.map(([type, serial]) => packet(type, serial))]),
    );
    assert.equal((await postgres.query("SELECT * FROM positions")).length, 4);
    const [worker] = deployment.workers;
    assert.equal((await worker.logged(/unknown type/)).type, "0x94");
    assert.match((await deployment.gateway.logged(/^discarded input/)).peer, /^127\.0\.0\.1:\d+$/);
    assert.equal(await deployment.gateway.metric("halfsync_discarded_bytes_total"), login.length + 2);
  });

  test("the syslog sink stores what logger sends in both framings, and a flood in bulk", needs("logger"), async (t) => {
    const deployment = await deploy(t, "syslog.ts", { DATABASE_URL: postgres.url });
    const port = deployment.gateway.port("sink");
    const logger = ["--tcp", "--server", "127.0.0.1", "--port", `${port}`, "--tag", "logger"];
    execFileSync("logger", logger, { input: "one\ntwö\n" });
    execFileSync("logger", [...logger, "--octet-count", "three\nlines\nlong"]);
    const sql = "SELECT message FROM logs ORDER BY split_part(message, '] ', 2)";
    await until("three rows", async () => (await postgres.query(sql)).length === 3);
    const texts = (await postgres.query(sql)).map(({ message }) => message.split("] ")[1]);
    assert.deepEqual(texts, ["one", "three\nlines\nlong", "twö"]);

    await exchange(port, `6 <13>\0a${"<13>flood\n".repeat(9999)}`);
    const [{ rows, inserts }] = await postgres.query(
      "SELECT count(*)::int AS rows, count(DISTINCT xmin::text)::int AS inserts FROM logs",
    );
    assert.equal(rows, 10_003);
    assert.ok(inserts < 100, `${inserts} inserts`);
    await t.test(
      "it also stores what rsyslog forwards in both framings, and what either program sends over UDP",
      needs("rsyslogd"),
      (t) => assertStoresForwarded(t, deployment),
    );
  });

  async function assertStoresForwarded(t, deployment) {
    await postgres.query("TRUNCATE logs");
    const [tcp, udp] = deployment.gateway.ports("sink");
    const folder = scratchFolder(t);
    const ways = ["lines", "counted", "datagram"];
    const template = (way) => `template(name="${way}" type="string" string="<%PRI%>%TIMESTAMP% host ${way}:%msg%")`;
    const forward = (way, options) => `action(type="omfwd" target="127.0.0.1" template="${way}" ${options})`;
    const socket = join(folder, "log");
    writeFileSync(
      join(folder, "rsyslog.conf"),
      `module(load="imuxsock" SysSock.Use="off")
      input(type="imuxsock" Socket="${socket}" Ruleset="out")
      ${ways.map(template).join("\n")}
      ruleset(name="out") {
        ${forward("lines", `port="${tcp}" protocol="tcp"`)}
        ${forward("counted", `port="${tcp}" protocol="tcp" TCP_Framing="octet-counted"`)}
        ${forward("datagram", `port="${udp}" protocol="udp"`)}
      }`,
    );
    const rsyslog = new Child("rsyslogd", ["-n", "-iNONE", "-f", join(folder, "rsyslog.conf")]);
    t.after(() => rsyslog.kill());
    await rsyslog.until("it listens", () => existsSync(socket));
    execFileSync("logger", ["--socket", socket], { input: "404 Not Found\ntwö\n" });
    const logger = ["--udp", "--server", "127.0.0.1", "--port", `${udp}`, "--rfc3164", "--tag", "logger"];
    execFileSync("logger", [...logger, "two\nlines"]);
    execFileSync("logger", [...logger, "--octet-count", "counted"]);

    const stored = async () =>
      (await postgres.query("SELECT message FROM logs")).map(({ message }) => /\w+: .*/s.exec(message)[0]);
    await rsyslog.until("eight rows", async () => (await stored()).length >= 8);
    const forwarded = ways.flatMap((way) => [`${way}: 404 Not Found`, `${way}: twö`]);
    assert.deepEqual((await stored()).sort(), [...forwarded, "logger: two\nlines", "logger: counted"].sort());
  }
});
