import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { Deployment } from "../harness/deployment.ts";
import { ROOT } from "../harness/folders.ts";
import { Halfsync } from "../harness/role.ts";
import { APP, binaryDevice, closeReason, device } from "./devices.ts";

let deployment;
const run = (...args) => deployment.command(...args);
before(async () => {
  deployment = await Deployment.start(APP, { mode: "lf", workers: 1 });
});
after(() => deployment.stop());

async function trace(t, ...args) {
  const tracing = new Halfsync(["trace", ...args], deployment.env);
  t.after(() => tracing.kill());
  await tracing.until("it traces", () => /Tracing/.test(tracing.output));
  return tracing;
}

test("connections prints a table or JSON, with no terminal escapes from a peer in either", async () => {
  const name = "e\x1b[2J\x9bve\u202e";
  const eve = await device(deployment, `bind ${name}`, "join a", "join b");
  const [table, json] = await Promise.all([run("connections"), run("connections", "--group", "a", "--json")]);
  const row = `${eve.id} +device +tcp +127.0.0.1:${eve.socket.localPort} .* e\\\\x1b\\[2J\\\\x9bve\\\\u202e +a, b`;
  assert.match(table.output, new RegExp(`^ID +PROTOCOL +TRANSPORT +PEER +UP +USER +GROUPS\n${row}$`));
  assert.match(json.output, /^[ -~\n]+$/);
  assert.deepEqual(
    JSON.parse(json.output).map(({ id, user }) => [id, user]),
    [[eve.id, name]],
  );
});

test("connections sorts by frames or bytes a second", async () => {
  const [quiet, chatty, bulky] = [await device(deployment), await device(deployment), await device(deployment)];
  chatty.send(Array(5000).fill("x"));
  await Promise.all([chatty.take(5000), bulky.ask("x".repeat(500_000))]);
  const named = [quiet, chatty, bulky].flatMap(({ id }) => ["-c", id]);
  const [frames, bytes, wrong] = await Promise.all([
    run("connections", ...named, "--sort", "frames"),
    run("connections", ...named, "--sort", "bytes", "--json"),
    run("connections", "--sort", "age"),
  ]);
  assert.match(frames.output, new RegExp(`UP +FRAMES/S +BYTES/S +USER.*\n${chatty.id} `));
  assert.deepEqual(
    JSON.parse(bytes.output).map(({ id }) => id),
    [bulky.id, chatty.id, quiet.id],
  );
  assert.match(wrong.output, /Allowed choices are frames, bytes/);
});

test("send has the gateway encode text and bytes", async () => {
  const [ada, binary] = [await device(deployment, "bind ada"), await binaryDevice(deployment, "box")];
  const [text, hex] = await Promise.all([
    run("send", "--user", "ada", "héllo"),
    run("send", "-u", "box", "--as", "hex", "0xFF 00", "--json"),
  ]);
  assert.match(text.output, new RegExp(`${ada.id} +written`));
  assert.deepEqual([text.status, hex.status, JSON.parse(hex.output)], [0, 0, { written: [binary.id], failed: [] }]);
  const [partly] = await Promise.all([
    run("send", "-c", binary.id, "-c", "gone-1", "--as", "raw", "0d0a", "--json"),
    run("send", "-u", "ada", "--as", "json", '"quoted"'),
  ]);
  assert.deepEqual([partly.status, JSON.parse(partly.output)], [1, { written: [binary.id], failed: ["gone-1"] }]);
  assert.deepEqual(await ada.take(2), ["héllo", "quoted"]);
  await binary.receives("02ff000d0a");
});

test("kick closes the connections that it names, and no others", async () => {
  const [out, stays] = [await device(deployment, "bind out"), await device(deployment, "bind stays")];
  assert.match((await run("kick", "--user", "out")).output, new RegExp(`${out.id}.*\n\nClosing 1 connection\\.`));
  assert.equal(await closeReason(deployment, out.id), "server");
  assert.equal(await stays.ask("echo here"), "here");
});

test("a mistaken command says what is wrong, and exits with 1", async () => {
  await binaryDevice(deployment, "bytes-only");
  const cases = [
    [["kick"], /Say whom to kick/],
    [["kick", "-u", "nobody"], /HS_OFFLINE/],
    [["trace", "-c", "gone-1"], /HS_OFFLINE/],
    [["send", "-u", "bytes-only", "text"], /In binary: Only bytes will do.*HS_BAD_MESSAGE/],
    [["send", "-u", "bytes-only", "--as", "hex", "abc"], /not hex/],
    [["connections", "-p", "mqtt"], /no.* "mqtt". Try: device, binary/i],
    [["connections"], /No gateway is running/, { HALFSYNC_PREFIX: "another" }],
  ];
  const check = async ([args, message, env]) => {
    const command = new Halfsync(args, { ...deployment.env, ...env });
    assert.equal(await command.exited, 1);
    assert.match(command.output, message);
  };
  await Promise.all(cases.map(check));
});

test("trace dumps both directions of one connection, and ends with it", async (t) => {
  const [traced, other] = [await device(deployment), await device(deployment)];
  const tracing = await trace(t, "--connection", traced.id);
  await other.ask("echo private");
  await traced.ask("echo \x1b[2J");
  traced.destroy();
  assert.equal(await tracing.exited, 0);
  assert.deepEqual(
    tracing.lines
      .filter((line) => !line.startsWith("Tracing"))
      .map((line) => line.replace(/^\S+/, "").split(/ {2,}/).join("|")),
    [
      `|${traced.id}|online`,
      `|${traced.id}|in|11 bytes`,
      "|000000|65 63 68 6f 20 1b 5b 32 4a 0d 0a|echo .[2J..",
      `|${traced.id}|out|6 bytes`,
      "|000000|1b 5b 32 4a 0d 0a|.[2J..",
      `|${traced.id}|gone`,
    ],
  );
});

test("trace follows a user that connects later, and accounts for every byte of a flood that it cannot show", async (t) => {
  const tracing = await trace(t, "--user", "late", "--json");
  const late = await device(deployment, "bind late");
  const line = `n ${"x".repeat(1_000_000)}`;
  await late.ask(line);
  const total = () => tracing.logs.reduce((sum, { size = 0 }) => sum + size, 0);
  await tracing.until("all is counted", () => total() === `ok\r\n${line}\r\nok\r\n`.length);
  assert.ok(tracing.logs.every(({ base64 = "" }) => Buffer.byteLength(base64, "base64") <= 2 ** 16));
  assert.equal(await tracing.stop("SIGINT"), 0);
});

test("every command has help with examples, and the manual has each of its options", async () => {
  const manual = readFileSync(join(ROOT, "docs/reference/commands.md"), "utf8");
  const names = (await run("--help")).output.split("Commands:")[1].match(/(?<=^ {2})(?!help|halfsync)[a-z]+/gm);
  assert.ok(names.includes("trace"));
  const check = async (name) => {
    const { output } = await run(...name.split(" "), "--help");
    assert.match(output, /Examples:\n.*halfsync /);
    for (const word of [`halfsync ${name}`, ...output.match(/(?<=^ {2}(-\w, )?)--[a-z-]+/gm)]) {
      assert.ok(manual.includes(word), `${name}: ${word}`);
    }
  };
  await Promise.all([...names, "parked replay", "actors post", "actors deliver"].map(check));
});
