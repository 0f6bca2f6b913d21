import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { isDeepStrictEqual } from "node:util";
import { freePort } from "../harness/child.ts";
import { Deployment } from "../harness/deployment.ts";
import { needs } from "../harness/needs.ts";
import { until } from "../harness/until.ts";
import { launchBrowser, openPage, submit } from "./browser.ts";

const LOG = "#log .text";
const PENDING = "#pending .text";

describe("the demo's chat page", needs("chromium"), () => {
  let deployment;
  let browser;
  let context;
  let port;
  let first;
  let second;
  const requests = [];

  async function open() {
    const page = await openPage(context, `http://127.0.0.1:${deployment.gateway.port("web")}/?port=${port}`);
    const name = (await page.getByText("You are ").textContent()).split(" ").at(-1);
    await page.getByText(`${name} joined`).waitFor();
    return Object.assign(page, { name });
  }

  /** Waits until both pages show a line and have nothing pending, and returns the log, which must be the same on both. */
  async function logWith(...lines) {
    for (const page of [first, second]) {
      for (const line of lines) await page.locator("#log").getByText(line, { exact: true }).first().waitFor();
      await page.locator(PENDING).first().waitFor({ state: "detached" });
    }
    let logs;
    const agree = async () => {
      logs = [await first.texts(LOG), await second.texts(LOG)];
      return isDeepStrictEqual(...logs);
    };
    await until(() => `the pages to agree: ${JSON.stringify(logs)}`, agree);
    return logs[0];
  }

  before(async () => {
    port = await freePort();
    const options = { mode: "lf", workers: 1, env: { CHAT_PORT: String(port) } };
    deployment = await Deployment.start(new URL("demo-app.ts", import.meta.url), options);
    browser = await launchBrowser();
    context = await browser.newContext();
    context.on("request", (request) => requests.push(request.url()));
    first = await open();
    second = await open();
  });
  after(async () => {
    await browser?.close();
    await deployment?.stop();
  });

  test("lines stay pending while no worker runs, and then everybody sees one order", async () => {
    const [worker] = deployment.workers;
    worker.signal("SIGSTOP");
    for (const text of ["a1", "a2"]) await submit(first, text);
    for (const text of ["b1", "quit"]) await submit(second, text);
    assert.deepEqual(await first.texts(PENDING), ["a1", "a2"]);
    assert.deepEqual(await second.texts("#log .mine"), []);
    worker.signal("SIGCONT");
    const log = await logWith("a2", "quit");
    assert.deepEqual(log.slice(2).toSorted(), ["a1", "a2", "b1", "quit"]);
    assert.deepEqual(await second.texts("#log .mine"), ["b1", "quit"]);
    assert.deepEqual(await second.texts("#log .author"), [first.name, first.name]);
  });

  test("a line from halfsync send is shown whole, as a notice", async () => {
    const line = "Welcome: back at 10: 30";
    assert.equal((await deployment.command("send", "--group", "lobby", line)).status, 0);
    await logWith(line);
    assert.equal((await first.texts(".notice")).at(-1), line);
  });

  test("through the death of its gateway, a page keeps its name, and no line is lost or said twice", async () => {
    // On a slow machine the restart outlasts the grace period before a leave, and the pages leave and join.
    const spoken = (log) => log.filter((text) => !text.startsWith("guest-"));
    const before = spoken(await logWith());
    const [worker] = deployment.workers;
    const queued = () => deployment.gateway.metric("halfsync_frames_received_total");
    const queuedBefore = await queued();
    // This line reaches the gateway and is never confirmed, so the page sends it again.
    worker.signal("SIGSTOP");
    await submit(first, "in flight");
    await until("the gateway to have the line", async () => (await queued()) > queuedBefore);
    await deployment.gateway.kill();
    worker.signal("SIGCONT");

    for (const page of [first, second]) await page.getByText("Reconnecting").waitFor();
    await submit(first, "while away");
    assert.deepEqual(await first.texts(PENDING), ["in flight", "while away"]);
    await deployment.add("gateway");
    for (const page of [first, second]) await page.getByText(`You are ${page.name}`).waitFor();
    assert.deepEqual(spoken(await logWith("while away")), [...before, "in flight", "while away"]);
  });

  test("a page says when lines are missing, and goes on from the recent ones", async () => {
    // The page's next connection waits here.
    const { promise: isBack, resolve: comeBack } = Promise.withResolvers();
    const page = await context.newPage();
    const sockets = [];
    await page.routeWebSocket(/./, async (socket) => {
      if (sockets.push(socket) > 1) await isBack;
      socket.connectToServer();
    });
    await page.goto(`http://127.0.0.1:${deployment.gateway.port("web")}/?port=${port}`);
    const name = (await page.getByText("You are ").textContent()).split(" ").at(-1);
    await page.getByText(`${name} joined`).waitFor();
    await Promise.all([first.close(), second.close(), sockets[0].close()]);

    const terminal = await deployment.connect("chat");
    const lines = Array.from({ length: 1100 }, (_, index) => `line ${index}`);
    terminal.send(lines, "!last");
    while (!(await terminal.next()).startsWith("* written"));
    comeBack();
    await page.getByText("!last").waitFor();
    const log = await page.locator(LOG).allTextContents();
    const resumed = log
      .slice(log.indexOf("some earlier lines may be missing") + 1)
      .filter((text) => /^line/.test(text));
    assert.ok(log.includes("some earlier lines may be missing") && resumed.length >= 40, log.join("\n"));
    assert.deepEqual(resumed, lines.slice(-resumed.length));
  });

  test("a page throws nothing, and loads nothing from elsewhere", () => {
    assert.deepEqual([...first.errors, ...second.errors], []);
    assert.deepEqual([...new Set(requests.map((url) => new URL(url).hostname))], ["127.0.0.1"]);
  });
});
