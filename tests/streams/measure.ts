// Measures tasks and history at full size: `node tests/streams/measure.ts [--mode lf] [--scale 10] [trial...]`.
import assert from "node:assert/strict";
import { once } from "node:events";
import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { redisFigure } from "../harness/keys.ts";
import { until } from "../harness/until.ts";
import { MemoryWatch } from "../overload/memory.ts";
import { join, newDriver, numbers, start } from "./driver.ts";

const options = { mode: { type: "string", default: "hsha" }, scale: { type: "string", default: "1" } };
const { values, positionals } = parseArgs({ options, allowPositionals: true });
const scale = Number(values.scale);
const mib = (bytes) => `${(bytes / 2 ** 20).toFixed(0)} MiB`;

function percentiles(list) {
  const sorted = list.toSorted((a, b) => a - b);
  const at = (part) => sorted[Math.ceil(sorted.length * part) - 1].toFixed(1);
  return `median ${at(0.5)} ms, 99th percentile ${at(0.99)} ms, worst ${at(1)} ms`;
}

async function connectMany(driver, count) {
  const clients = [];
  while (clients.length < count) {
    clients.push(
      ...(await Promise.all(Array.from({ length: Math.min(200, count - clients.length) }, () => driver.client()))),
    );
  }
  return clients;
}

/** Runs the work beside a client that pings, and says how long its pings waited, and how far memory grew. */
async function watched(driver, work) {
  const { deployment } = driver;
  const [quiet, waits] = [await driver.client(), []];
  const memory = new MemoryWatch(() => deployment.processes);
  const since = performance.now();
  let isDone = false;
  const working = work().finally(() => {
    isDone = true;
  });
  for (; !isDone; await sleep(20)) {
    const sentAt = performance.now();
    await quiet.ask("ping");
    waits.push(performance.now() - sentAt);
  }
  await working;
  memory.stop();
  const [gateway, workers] = [[deployment.gateway], deployment.workers].map((each) => mib(memory.growthOf(each)));
  const redis = mib(await redisFigure(deployment.redis, "used_memory_peak"));
  const seconds = ((performance.now() - since) / 1000).toFixed(1);
  return `${seconds} s; quiet client: ${percentiles(waits)}; gateway grew ${gateway}, workers ${workers}; Redis peaked at ${redis}`;
}

/** Reads a download at so many bytes a second at most. */
async function download(driver, bytes, perSecond) {
  const size = 2 ** 16;
  const socket = connect(driver.deployment.gateway.port("main"), "127.0.0.1");
  await once(socket, "data");
  socket.write(`${start({ tokens: Math.ceil(bytes / size), size })}\r\n`);
  const since = performance.now();
  let [read, tail] = [0, ""];
  for await (const chunk of socket) {
    read += chunk.length;
    tail = (tail + chunk.subarray(-20)).slice(-20);
    if (tail.endsWith("end count done\r\n")) break;
    const aheadMs = (1000 * read) / perSecond - (performance.now() - since);
    if (aheadMs > 5) await sleep(aheadMs);
  }
  assert.equal(read, Math.ceil(bytes / size) * (size + 2) + "end count done\r\n".length);
}

const TRIALS = {
  /** 200 tokens over 10 s. */
  async tokens(driver) {
    const [client, gaps] = [await driver.client(), []];
    client.send(start({ tokens: 200, everyMs: 50 }));
    assert.equal(await client.next(), "0");
    for (const token of numbers(1, 200)) {
      const since = performance.now();
      assert.equal(await client.next(), token);
      gaps.push(performance.now() - since);
    }
    return `gaps between tokens made 50 ms apart: ${percentiles(gaps)}`;
  },

  async aborts(driver) {
    const delays = { cancel: [], close: [] };
    for (const how of numbers(0, 50).flatMap(() => ["cancel", "close"])) {
      const client = await driver.client();
      await client.ask("start ignoreAbort");
      const since = Date.now();
      if (how === "cancel") client.send("cancel ignoreAbort");
      else client.destroy();
      delays[how].push((await driver.noted({ conn: client.id, event: "aborted" })).at - since);
    }
    return `from a cancel: ${percentiles(delays.cancel)}; from a close: ${percentiles(delays.close)}`;
  },

  "slow-download": (driver) => watched(driver, () => download(driver, scale * 1e9, scale * 25e6)),
  "fast-download": (driver) => watched(driver, () => download(driver, scale * 1e9, Infinity)),

  /** 1,000 tasks at once, each of 100 tokens. */
  async "many-tasks"(driver) {
    const clients = await connectMany(driver, 1000 * scale);
    return watched(driver, async () => {
      for (const client of clients) client.send(start({ tokens: 100 }));
      for (const client of clients)
        assert.deepEqual(await client.take(101, 600_000), [...numbers(0, 100), "end count done"]);
    });
  },

  /** 10,000 clients resume at once, each 100 messages of 100 bytes behind. */
  async resume(driver) {
    const behind = 100 * scale;
    const [sender, ...clients] = await connectMany(driver, 10_001);
    sender.send(
      numbers(0, behind + 1).map((id) => `say room ${id} 100`),
      "ping",
    );
    await sender.next();
    const expected = behind * 102 + "ok join\r\n".length;
    const counts = clients.map(({ socket }) => {
      const count = { bytes: 0 };
      socket.removeAllListeners("data").on("data", (text) => {
        count.bytes += text.length;
      });
      return count;
    });
    const figures = await watched(driver, async () => {
      // In steps, so that this process goes on timing the quiet client.
      for (const [index, client] of clients.entries()) {
        client.send(join("room", { after: "0" }));
        if (index % 100 === 0) await new Promise(setImmediate);
      }
      await until("every replay", () => counts.every(({ bytes }) => bytes >= expected), 300_000);
    });
    assert.ok(counts.every(({ bytes }) => bytes === expected));
    return figures;
  },
};

for (const name of positionals.length > 0 ? positionals : Object.keys(TRIALS)) {
  const driver = await newDriver().start({ mode: values.mode });
  console.log(`${name}: ${await TRIALS[name](driver).finally(() => driver.stop())}`);
}
