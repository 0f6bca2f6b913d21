import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { Deployment } from "../harness/deployment.ts";
import { needs } from "../harness/needs.ts";
import { RedisServer } from "../harness/redis.ts";
import { until } from "../harness/until.ts";
import { launchBrowser } from "../web/browser.ts";

const APP = new URL("./app.ts", import.meta.url);

describe("the status page", { ...needs("chromium"), concurrency: 3 }, () => {
  let browser;
  before(async () => {
    browser = await launchBrowser();
  });
  after(() => browser.close());

  async function open(t, options, app = APP) {
    const deployment = await Deployment.start(app, options);
    const page = await browser.newPage();
    t.after(() => Promise.all([page.close(), deployment.stop()]));
    const [pageOutput, origins] = [[], new Set()];
    page.on("pageerror", (error) => pageOutput.push(error.message));
    page.on("console", (message) => pageOutput.push(message.text()));
    page.on("request", (request) => origins.add(new URL(request.url()).origin));
    const response = await page.goto(deployment.gateway.httpUrl);
    const shows = (selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
    return { deployment, page, response, pageOutput, origins, shows };
  }

  test("shows one process live, with totals only and nothing from outside", async (t) => {
    const { deployment, page, response, pageOutput, origins, shows } = await open(t, { mode: "memory" });
    await shows("#findings", "All is well.");
    const client = await deployment.connect("echo");
    const traffic = setInterval(() => client.send("a secret"), 50);
    t.after(() => clearInterval(traffic));
    client.send("poison");
    await shows("#clients .figure", /^1$/);
    await shows("[data-text=handled]", /^[1-9][\d.]*\/s$/);
    await shows("#parked[data-severity=warning] .figure", /^1$/);
    await shows("#members tr", `pid ${deployment.gateway.pid}`);
    await shows("#redis", "in this process");
    assert.equal(await page.getByRole("heading", { name: "Actors" }).count(), 0);
    await shows("#findings", /1 frame is parked.*"gave up on an event".*Set REDIS_URL/);
    await deployment.gateway.logged(/^gave up on an event$/);
    assert.doesNotMatch(await page.locator("#findings").innerText(), /halfsync \w/);

    const view = await (await fetch(`${deployment.gateway.httpUrl}/status-view`)).text();
    assert.doesNotMatch(view + (await page.content()), /secret|poison|127\.0\.0\.1|undefined|NaN/);
    assert.equal(await page.locator("[data-text]:empty").count(), 0);
    assert.match(response.headers()["content-security-policy"], /^default-src 'none'; script-src 'self';/);
    assert.deepEqual([pageOutput, [...origins]], [[], [deployment.gateway.httpUrl]]);

    await deployment.gateway.kill();
    await shows("#findings", /This process does not answer.*halfsync start APP/);
  });

  test("counts actors, and says when a rollback has left them without a worker", async (t) => {
    const fleet = new URL("../outside/fleet.ts", import.meta.url);
    const { deployment, page, pageOutput, shows } = await open(t, { mode: "lf", workers: 1 }, fleet);
    const truck = await deployment.connect("truck");
    await truck.ask("a-secret");
    truck.send("timer silent", "needs /nothing/there");
    await shows("#findings .warning", /1 actor of truck is retrying.*Get the name from "halfsync status"/);
    await page.getByRole("heading", { name: "Actors" }).waitFor();
    const cells = () => page.locator("#actors td").allTextContents();
    await until("the row", async () => (await cells()).join() === "truck,1,1,–,0,1,0,0");
    await shows("#workers", "1 retrying");
    await shows("#queues tr", "actors of truck");

    const [member] = deployment.workers;
    await shows("#events", `pid ${member.pid}) started.`);
    await Promise.all([member.stop(), deployment.add("lf", { RELEASE: "first" })]);
    await shows("#findings .critical", "No worker for the actors of truck.");
    await shows("#actors .trouble", "truck");
    await until("the metric", () => deployment.gateway.metric("halfsync_actors_unserved"));
    await shows("#events", `pid ${member.pid}) stopped.`);
    assert.doesNotMatch(await page.content(), /secret|undefined|NaN/);
    assert.deepEqual(pageOutput, []);
  });

  test("gives one banner for a missing worker, counts frames, and fits any screen", async (t) => {
    const { deployment, page, shows } = await open(t, { workers: 0 }, new URL("../demo/app.ts", import.meta.url));
    for (const protocol of ["echo", "chat"]) (await deployment.connect(protocol)).send(Array(540).fill("hello"));
    await shows("#findings", /No worker for protocols chat, echo, smtp, tracker and web\. 1,080 frames waiting/);
    assert.equal(await page.locator("#findings p").count(), 1);
    await shows("#findings", 'Start "halfsync worker APP"');
    await shows("#input", /1,080\s+frames/);
    assert.equal(await page.locator("#queues [data-heading=Frames]", { hasText: "540" }).count(), 2);

    await shows("#events", "started.");
    for (const width of [320, 390, 760, 960, 1160]) {
      await page.setViewportSize({ width, height: 800 });
      const overflowing = await page.evaluate(() => {
        // Host names are as long as this under Kubernetes.
        document.querySelector("#members [data-heading=Where]").textContent = `${"w".repeat(63)}, pid 7`;
        const boxes = [...document.querySelectorAll("html, section, .stage")];
        return boxes.filter((box) => box.scrollWidth > box.clientWidth).map((box) => box.id || box.localName);
      });
      assert.deepEqual(overflowing, [], `at ${width} px`);
    }
  });

  test("stops counting a killed worker, and lists its end and a thread's crash on a page opened later", async (t) => {
    const { deployment, page, shows } = await open(t, { mode: "lf", workers: 1 });
    const [member] = deployment.workers;
    const client = await deployment.connect("echo");
    await shows("#events", `pid ${member.pid}) started.`);
    client.send("crash");
    const traffic = setInterval(() => client.send("hello"), 50);
    t.after(() => clearInterval(traffic));
    await shows("#events .trouble", /replaced \d callback thread/);
    await shows("[data-text=handled]", /^[1-9]/);

    await member.kill();
    // The member stays listed for 6 s. Its row and the rate are read together, so its expiry cannot be what clears the rate.
    await page.waitForFunction((pid) => {
      const isListed = document.querySelector("#members").textContent.includes(`pid ${pid}`);
      return isListed && document.querySelector("[data-text=handled]").textContent === "0/s";
    }, member.pid);
    await shows("#findings", "No worker");
    await page.reload();
    await shows("#events .trouble", new RegExp(`s ago.*pid ${member.pid}\\) went silent`));
    await shows("#events .trouble", /replaced \d callback thread/);
  });

  test("names the leader, and says when the group, Redis or the gateway is away", async (t) => {
    const redis = await RedisServer.start();
    t.after(() => redis.stop());
    const { deployment, page, shows } = await open(t, { mode: "lf", workers: 1, redis });
    const [member] = deployment.workers;
    await shows("#completer", new RegExp(`Leader\\s+\\S+\\s+pid ${member.pid}`));
    await shows("#members .holder", "leader");

    await member.stop();
    await deployment.connect("echo");
    await shows("#findings .critical", "No worker for protocol echo. 1 job queued");
    await shows("#input", /oldest waited/);
    await shows("#workers[data-severity=critical]", /LF group\s+0/);

    await redis.child.stop();
    await shows("#findings", /The gateway cannot reach Redis. Start Redis.*Do not restart the gateway/);
    await shows("main.stale");
    // The graph is 60 units wide, one for each second.
    const trend = page.locator("[data-trend=oldestFrameMs]");
    const endOfGraph = () => trend.evaluate((path) => path.getBBox().x + path.getBBox().width);
    await until("the graph to move on without values", async () => (await endOfGraph()) < 57.5);
    await redis.start();
    await shows("main:not(.stale)");
    await until("the graph to resume", async () => (await endOfGraph()) > 59.9);
    const gaps = [...(await trend.getAttribute("d")).matchAll(/L([\d.]+) [\d.]+V42M([\d.]+)/g)];
    assert.ok(gaps.some(([, end, start]) => start - end > 2.5));
    await shows("#events .trouble", "This gateway lost Redis.");

    await deployment.gateway.kill();
    await shows("#findings", "This gateway does not answer.");
    await shows("main.stale");
  });
});
