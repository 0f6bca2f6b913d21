// A browser that resumes gets what it missed, or is told of the gap. The app and pages are the rooms of docs/web.md.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { Child, freePort } from "../harness/child.ts";
import { LineClient } from "../harness/client.ts";
import { Deployment } from "../harness/deployment.ts";
import { needs } from "../harness/needs.ts";
import { startRedis } from "../harness/redis.ts";
import { until } from "../harness/until.ts";
import { launchBrowser, openPage } from "./browser.ts";
import { saveExamples, servePages } from "./guide.ts";

const SENDERS = ["a", "b", "c", "d"];
const HISTORY_SIZE = 1000;
/** Six busy pages leave little of a small machine to the rest. */
const TIMEOUT_MS = 120_000;
const GAP = "Earlier lines are missing.";

/** The rooms on the ports that `PORTS` names, so that a new gateway takes an old one's place behind the proxy. */
const APP = `
  import app from "./rooms.ts";
  for (const [index, port] of (process.env.PORTS?.split(",") ?? []).entries()) app.protocols.rooms.listen[index].port = Number(port);
  export default app;`;

/** Runs in a page: says numbered lines through its form, as fast as they come back, with a few always on their way. */
function talk(name) {
  const form = document.querySelector("form");
  const heard = () => [...document.querySelectorAll("li")].filter((li) => li.textContent.startsWith(`${name}:`)).length;
  const talker = { said: 0, limit: 0 };
  setInterval(() => {
    if (talker.said >= talker.limit || talker.said - heard() >= 5) return;
    form.elements[0].value = String(talker.said++);
    form.requestSubmit();
  }, 20);
  return talker;
}

describe("rooms on two gateways behind HAProxy", needs("chromium", "haproxy"), () => {
  const folder = saveExamples({ after });
  let redis;
  let deployment;
  let haproxy;
  let browser;
  let pages;
  /** The proxy and each gateway have a pair of ports: for WebSocket, and for SSE. */
  let proxyPorts;
  let gatewayPorts;
  const startGateway = (index) => deployment.spawn("gateway", { PORTS: gatewayPorts[index].join() }).ready(TIMEOUT_MS);
  const open = (context, file, room, name) => openPage(context, `${pages.url}/${file}?room=${room}&name=${name}`);

  before(async () => {
    const ports = new Set();
    while (ports.size < 6) ports.add(await freePort());
    [proxyPorts, ...gatewayPorts] = [0, 2, 4].map((at) => [...ports].slice(at, at + 2));
    writeFileSync(join(folder, "app.ts"), APP);
    redis = await startRedis();
    deployment = new Deployment(join(folder, "app.ts"), redis);
    const config = [
      ["defaults", "mode tcp", "balance roundrobin", "retries 3", "option redispatch 1"],
      ["connect", "client", "server"].map((name) => `timeout ${name} 5m`),
      proxyPorts.map((port, index) => [
        [`listen rooms${index}`, `bind 127.0.0.1:${port}`],
        gatewayPorts.map((own, number) => `server gateway${number} 127.0.0.1:${own[index]}`),
      ]),
    ];
    writeFileSync(join(folder, "haproxy.cfg"), `${config.flat(3).join("\n")}\n`);
    haproxy = new Child("haproxy", ["-db", "-n", "200", "-f", join(folder, "haproxy.cfg")]);
    await Promise.all([startGateway(0), startGateway(1), deployment.spawn("worker").ready(TIMEOUT_MS)]);
    pages = await servePages({ 8083: proxyPorts[0], 8084: proxyPorts[1] });
    browser = await launchBrowser();
    (await haproxy.until("it listens", () => LineClient.connect(proxyPorts[1]).catch(() => false))).destroy();
  });
  after(async () => {
    await browser?.close();
    pages?.close();
    await haproxy?.kill();
    await deployment?.stop();
    await redis?.stop();
  });

  test("every page ends with the same lines, though one gateway is killed and the other replaced", async (t) => {
    const context = await browser.newContext();
    context.setDefaultTimeout(TIMEOUT_MS);
    t.after(() => context.close());
    const senders = await Promise.all(SENDERS.map((name) => open(context, "rooms.html", "busy", name)));
    const watchers = await Promise.all(["y", "z"].map((name) => open(context, "watch.html", "busy", name)));
    const everybody = [...senders, ...watchers];
    await senders[0].getByText("a, b, c, d, y, z").waitFor();
    const [killed, replaced] = deployment.running("gateway");
    for (const gateway of [killed, replaced]) assert.ok((await gateway.metric("halfsync_connections")) > 0);

    const talkers = await Promise.all(senders.map((page, index) => page.evaluateHandle(talk, SENDERS[index])));
    let limit = 0;
    /** Lets each sender say more. All the lines together fit in the history, so no page can be away too long. */
    function allow(more) {
      limit += more;
      assert.ok(limit * SENDERS.length < HISTORY_SIZE);
      return Promise.all(
        talkers.map((talker) => talker.evaluate((own, limit) => Object.assign(own, { limit }), limit)),
      );
    }
    const allHave = (some, count) =>
      Promise.all(
        some.map((page) =>
          page
            .locator("li")
            .nth(count - 1)
            .waitFor(),
        ),
      );

    await allow(60);
    await allHave(everybody, 20);
    await killed.kill();
    await startGateway(0);

    await allow(60);
    await allHave([senders[0]], 60 * SENDERS.length + 20);
    await replaced.stop();
    await startGateway(1);

    await allow(5);
    await allHave(everybody, limit * SENDERS.length);
    const [lines, ...others] = await Promise.all(everybody.map((page) => page.texts("li")));
    for (const name of SENDERS) {
      const expected = Array.from({ length: limit }, (_, index) => `${name}: ${index}`);
      assert.deepEqual(
        lines.filter((line) => line.startsWith(name)),
        expected,
      );
    }
    for (const theirs of others) assert.deepEqual(theirs, lines);
    assert.deepEqual(
      everybody.flatMap(({ errors }) => errors),
      [],
    );
  });

  test("a page that was away too long is told of the gap, over WebSocket and over SSE", async (t) => {
    const context = await browser.newContext();
    context.setDefaultTimeout(TIMEOUT_MS);
    t.after(() => context.close());
    const away = await Promise.all(["rooms.html", "watch.html"].map((file) => open(context, file, "quiet", "ada")));
    // The speaker goes past the proxy, so it stays while the pages are cut off.
    const speaker = new WebSocket(`ws://127.0.0.1:${gatewayPorts[0][0]}/?room=quiet&name=bob`);
    t.after(() => speaker.close());
    let confirmed = 0;
    speaker.onmessage = ({ data }) => {
      confirmed = JSON.parse(data).number ?? confirmed;
    };
    await until("the speaker to connect", () => speaker.readyState === WebSocket.OPEN);
    async function sayUpTo(last) {
      for (let number = confirmed + 1; number <= last; number++)
        speaker.send(JSON.stringify({ number, text: `${number}` }));
      await until("the lines to be confirmed", () => confirmed === last, TIMEOUT_MS);
    }

    await sayUpTo(1);
    for (const page of away) await page.getByText("bob: 1").waitFor();
    await haproxy.kill();
    const last = HISTORY_SIZE + 10;
    await sayUpTo(last);
    haproxy = new Child("haproxy", haproxy.process.spawnargs.slice(1));
    for (const page of away) await page.getByText(`bob: ${last}`).waitFor();

    await sayUpTo(last + 1);
    const recent = Array.from({ length: 51 }, (_, index) => `bob: ${last - 49 + index}`);
    for (const page of away) {
      await page.getByText(recent.at(-1)).waitFor();
      assert.deepEqual(await page.texts("ol"), [GAP + recent.join("")]);
    }
  });
});
