import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { promisify } from "node:util";
import { Deployment } from "../harness/deployment.ts";
import { scratchFolder } from "../harness/folders.ts";
import { needs } from "../harness/needs.ts";
import { launchBrowser } from "../web/browser.ts";

import { took } from "./smtp.ts";

const run = (program, ...args) => promisify(execFile)(program, args, { encoding: "latin1" });
const curl = (...args) => run("curl", "--silent", "--show-error", "--noproxy", "*", ...args);

let deployment;
const port = (protocol, index?) => deployment.gateway.port(protocol, index);
before(async () => {
  deployment = await Deployment.start(new URL("app.ts", import.meta.url));
});
after(() => deployment.stop());

describe("SMTP", () => {
  test("takes mail from curl", needs("curl"), async (t) => {
    const body = "Subject: a\r\n\r\n.a dot\r\n";
    const file = join(scratchFolder(t, { mail: body }), "mail");
    const envelope = ["--mail-from", "a@example.com", "--mail-rcpt", "b@example.com"];
    const { stderr } = await curl("--verbose", `smtp://127.0.0.1:${port("smtp")}/a`, ...envelope, "-T", file);
    assert.ok(stderr.includes(`< ${took(body)}`), stderr);
  });

  test("takes pipelined mail from swaks", needs("swaks"), async () => {
    const envelope = ["--helo", "a", "--from", "a@example.com", "--to", "b@example.com,c@example.com"];
    const { stdout } = await run("swaks", "--server", `127.0.0.1:${port("smtp")}`, "--pipeline", ...envelope);
    assert.match(stdout, /-> DATA\n<- {2}250 OK\n[\s\S]*<- {2}250 Took \d+ bytes[\s\S]*221 Bye/);
  });
});

describe("HTTP", () => {
  const url = (path) => `http://127.0.0.1:${port("web")}${path}`;

  test("/echo gives curl its body back, and never as a page", needs("curl"), async () => {
    const { stdout } = await curl("--include", "-H", "content-type: text/html", "-d", "<b>hi</b>", url("/echo?a=1"));
    assert.match(stdout, /^HTTP\/1.1 200 .*application\/octet-stream.*\r\n\r\n<b>hi<\/b>$/s);
  });

  test("the chat page talks to a TCP client, and text stays text", needs("chromium"), async (t) => {
    const browser = await launchBrowser();
    t.after(() => browser.close());
    const page = await browser.newPage();
    const pageOutput = [];
    page.on("console", (message) => pageOutput.push(message.text())).on("pageerror", (error) => pageOutput.push(error));
    await page.goto(url(`/?port=${port("chat", 1)}`));
    const pageId = (await page.getByText("You are ").textContent()).split(" ").at(-1);
    await page.getByText(`${pageId} joined`).waitFor();

    const terminal = await deployment.connect("chat");
    const id = (await terminal.next()).replace("Welcome ", "");
    const markup = '<img src="x" onerror="console.log(1)"> a: é';
    terminal.send(markup);
    await page.getByText(markup).waitFor();
    await page.getByLabel("Message", { exact: true }).fill("!hello");
    await page.keyboard.press("Enter");
    assert.equal(await terminal.next(), `${pageId}: !hello`);
    await page.getByText("written 1, failed 0").waitFor();
    terminal.send("quit");
    await page.getByText(`${id} left`).waitFor();

    const shown = await page.locator("#log .text").allTextContents();
    assert.deepEqual(shown, [
      `${pageId} joined`,
      `${id} joined`,
      markup,
      "!hello",
      "written 1, failed 0",
      `${id} left`,
    ]);
    assert.deepEqual(pageOutput, []);
  });
});
