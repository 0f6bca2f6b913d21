import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { Deployment } from "../harness/deployment.ts";
import { needs } from "../harness/needs.ts";
import { RedisServer, withRedis } from "../harness/redis.ts";
import { until } from "../harness/until.ts";
import { launchBrowser } from "../web/browser.ts";

const APP = new URL("./app.ts", import.meta.url);

/** The code of every finding that the page could show from now until all is well. It looks far more often than a page. */
async function watchFindings({ gateway }) {
  const codes = new Set();
  await until("all to be well", async () => {
    const { findings } = await (await fetch(`${gateway.httpUrl}/status-view`)).json();
    for (const { code } of findings ?? []) codes.add(code);
    return findings?.length === 0;
  });
  return codes;
}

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
    const { deployment, page, response, pageOutput, origins, shows } = await open(t, {
      mode: "memory",
      env: { HALFSYNC_APP_VERSION: "<i>2.1</i>" },
    });
    await shows("#findings", "All is well.");
    await shows("#members [data-heading=App]", "<i>2.1</i>");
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
    await shows("#findings", '"halfsync actors show NAME --protocol truck"');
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
    const colours = await page.locator("#actors td").evaluateAll((all) => all.map((td) => getComputedStyle(td).color));
    assert.deepEqual(colours.map((colour) => colour !== colours.at(-1)).slice(0, 2), [true, false]);
    await until("the metric", () => deployment.gateway.metric("halfsync_actors_unserved"));
    await shows("#events", `pid ${member.pid}) stopped.`);
    assert.doesNotMatch(await page.content(), /secret|undefined|NaN/);
    assert.deepEqual(pageOutput, []);

    await Promise.all(deployment.processes.map((process) => process.kill()));
    await page.goto((await deployment.add("gateway")).httpUrl);
    await shows("#clients .figure", /^0$/);
    await shows("#input", /1 (actor|job)\s+oldest waited/);
  });

  test("gives one banner for a missing worker, counts frames, and fits any screen", async (t) => {
    const { deployment, page, shows } = await open(t, { workers: 0 }, new URL("../demo/app.ts", import.meta.url));
    for (const protocol of ["echo", "chat"]) (await deployment.connect(protocol)).send(Array(540).fill("hello"));
    await shows("#findings", /No worker for protocols chat, echo, smtp, tracker and web\. 1,080 frames waiting/);
    assert.equal(await page.locator("#findings p").count(), 1);
    await shows("#findings", 'Start "halfsync worker APP"');
    await shows("#input", /1,080\s+frames/);
    assert.equal(await page.locator("#queues [data-heading=Frames]", { hasText: "540" }).count(), 2);

    await page.evaluate(() => {
      const advice = document.querySelector("#findings strong").nextSibling;
      const start = advice.data.indexOf("halfsync worker APP");
      getSelection().setBaseAndExtent(advice, start, advice, start + "halfsync worker APP".length);
    });
    const banner = await page.locator("#findings").innerText();
    await until("the banner's age to change", async () => (await page.locator("#findings").innerText()) !== banner);
    assert.equal(await page.evaluate(() => String(getSelection())), "halfsync worker APP");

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

  test("counts what a killed worker held, in frames and then, without their gateway, in jobs", async (t) => {
    const { deployment, page, shows } = await open(t, { workers: 1, completers: 0 });
    (await deployment.connect("echo")).send("block", Array(40).fill("hello"));
    await shows("#findings", "blocked its thread");
    await deployment.workers[0].kill();
    await shows("#findings", "No worker");
    await shows("#input", /41 frames\s+oldest waited \d+ s/);
    await shows("#queues .trouble", /^echo0411\d+ s$/);

    await deployment.gateway.kill();
    await page.goto((await deployment.add("gateway")).httpUrl);
    await shows("#input", /1 job\s+oldest waited \d+ s/);
    await shows("#queues [data-heading=Frames]", "–");
  });

  test("blames no callback when a worker starts on an old backlog", async (t) => {
    const { deployment, shows } = await open(t, { workers: 0 });
    (await deployment.connect("echo")).send("hello");
    await shows("[data-text=oldestFrame]", /^1\d s$/);
    const codes = watchFindings(deployment);
    await deployment.add("worker");
    assert.deepEqual((await codes).difference(new Set(["no-worker", "catching-up"])), new Set());
    await shows("#findings", "All is well.");
  });

  test("shows no zero and blames no process while Redis refuses writes, or as it takes them again", async (t) => {
    const redis = await RedisServer.start();
    t.after(() => redis.stop());
    const { deployment, page, shows } = await open(t, { workers: 1, completers: 0, redis });
    const client = await deployment.connect("echo");
    await shows("#clients .figure", /^1$/);
    const needReplicas = (count) => withRedis(redis.url, (it) => it.config("SET", "min-replicas-to-write", count));
    const figures = () => page.locator(":is(#clients, #gateways, #workers) .figure").allTextContents();
    await needReplicas(1);
    client.send("a", "b", "c");
    await shows(
      "#findings",
      /Redis refuses writes.*holds 1 connection and 3 frames, the oldest for ([89]|\d\d) s\..*last known/,
    );
    await shows("main.stale");
    assert.deepEqual(await figures(), ["1", "1", "1"]);
    assert.equal(await deployment.gateway.metric("halfsync_broker_up"), 0);
    assert.equal(await deployment.gateway.metric("halfsync_workers"), 1);
    assert.match((await deployment.command("status")).output, /^Processes: unknown.*^completions-v1 +\? /ms);

    await page.reload();
    await shows("#findings", /3 frames.*The figures below are unknown\./);
    assert.deepEqual(await figures(), ["?", "?", "?"]);
    await shows("#events .trouble", "could not write to Redis");

    const codes = watchFindings(deployment);
    await needReplicas(0);
    assert.deepEqual((await codes).difference(new Set(["catching-up"])), new Set());
    await shows("#findings", "All is well.");
    assert.doesNotMatch(await page.locator("#events").innerText(), /silent/);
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
    const later = await browser.newPage();
    t.after(() => later.close());
    await later.goto(deployment.gateway.httpUrl);
    await later
      .locator("#findings", { hasText: /holds 1 connection and 0 frames\. The figures below are unknown/ })
      .waitFor();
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
