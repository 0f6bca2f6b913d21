// The pages of docs/web.md, in Chromium. The rooms' pages are in resume.slow.test.ts, where gateways fail.
import assert from "node:assert/strict";
import { exec } from "node:child_process";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { promisify } from "node:util";
import { Deployment } from "../harness/deployment.ts";
import { needs } from "../harness/needs.ts";
import { launchBrowser, openPage, submit } from "./browser.ts";
import { GUIDE, load, saveExamples, servePages, withPorts } from "./guide.ts";

const TOKEN_SECRET = "s".repeat(32);
process.env.TOKEN_SECRET = TOKEN_SECRET;

describe("the guide's pages", needs("chromium", "curl"), () => {
  const folder = saveExamples({ after }, "account", "assistant");
  let deployment;
  let browser;
  let pages;
  let ports;
  const open = (path) => openPage(browser, `${pages.url}/${path}`);

  before(async () => {
    deployment = await Deployment.start(join(folder, "app.ts"), { mode: "memory", env: { TOKEN_SECRET } });
    browser = await launchBrowser();
    const { gateway } = deployment;
    const { tokenFor } = await load(join(folder, "account.ts"));
    ports = { 8082: gateway.port("account"), 8086: gateway.port("assistant"), 8087: gateway.port("assistant", 1) };
    pages = await servePages(ports, { token: () => tokenFor("ada") });
  });
  after(async () => {
    await browser?.close();
    pages?.close();
    await deployment?.stop();
  });

  test("a second login replaces the first, which stays away", async () => {
    const first = await browser.newPage();
    await first.clock.install();
    await first.goto(`${pages.url}/account.html`);
    await first.getByText("Hello, ada").waitFor();
    const second = await open("account.html");
    await second.getByText("Hello, ada").waitFor();
    await first.getByText("You have logged in elsewhere").waitFor();

    const fetches = await first.evaluateHandle(() => {
      const calls = [];
      globalThis.fetch = (url) => calls.push(url);
      return calls;
    });
    await first.clock.runFor(60_000);
    assert.deepEqual([await fetches.jsonValue(), second.errors], [[], []]);
  });

  test("an answer appears as it is made, stops at the button, and the next one is whole", async () => {
    const page = await open("assistant.html");
    await page.getByText("ready").waitFor();
    const prompt = Array.from({ length: 2000 }, (_, index) => index).join(" ");
    await submit(page, prompt);
    await page.locator("#answer", { hasText: "0 1 2" }).waitFor();
    await page.getByRole("button", { name: "Stop" }).click();
    await page.getByText("cancelled").waitFor();
    const [part] = await page.texts("#answer");
    assert.ok(prompt.startsWith(part) && part.length < prompt.length, part);

    await submit(page, "<b>one</b> two");
    await page.getByText("done").waitFor();
    assert.deepEqual([await page.texts("#answer"), page.errors], [["<b>one</b> two"], []]);
  });

  test("the curl command gets its answer as events, and ends", async () => {
    const command = withPorts(/^curl .*/m.exec(GUIDE)[0], ports);
    const { stdout } = await promisify(exec)(`${command} --noproxy '*'`);
    const events = stdout.match(/(?<=^data: ).*/gm).map((data) => JSON.parse(data));
    assert.deepEqual(
      events.map(({ text, outcome }) => text ?? outcome),
      ["one ", "two ", "three", "done"],
    );
  });
});
