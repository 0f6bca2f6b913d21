import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, before, describe, test } from "node:test";
import { needs } from "../harness/needs.ts";
import { until } from "../harness/until.ts";
import { launchBrowser } from "../web/browser.ts";
import { get, queryOf, rawClient } from "./clients.ts";
import { deployment, port, respond } from "./sse-deployment.ts";

describe("in Chromium, from a page on another port", needs("chromium"), () => {
  const site = createServer((_, response) => response.end());
  let browser;
  let page;
  before(async () => {
    await once(site.listen(0, "127.0.0.1"), "listening");
    browser = await launchBrowser();
    page = await browser.newPage();
    await page.goto(`http://127.0.0.1:${site.address().port}/`);
  });
  after(() => Promise.all([browser.close(), site.close()]));

  /** Opens an EventSource. Returns the function that waits for a number of events, and gives all so far. */
  async function listen(t, path, to = port()) {
    const handle = await page.evaluateHandle((url) => {
      const source = Object.assign(new EventSource(url, { withCredentials: true }), { events: [] });
      source.onmessage = ({ data, lastEventId }) => source.events.push([data, lastEventId]);
      return source;
    }, `http://127.0.0.1:${to}${path}`);
    t.after(() => handle.evaluate((source) => source.close()));
    return async (count) => {
      await until(`${count} events`, () => handle.evaluate(({ events }, count) => events.length >= count, count));
      return handle.evaluate(({ events }) => events);
    };
  }

  test("users' text cannot forge an event", async (t) => {
    const messages = ["  a\0", "x\n\ndata: forged", "y\rid: 9\r\revent: other", ""];
    const path = queryOf(...messages.map((message) => ["send", message]), ["id", "1 data: x"]);
    const events = await (await listen(t, path))(4);
    const expected = messages.map((message) => [message.replaceAll("\r", "\n"), "1 data: x"]);
    assert.deepEqual(events, expected);
  });

  test("fetch posts JSON with a token, after a preflight", async () => {
    const post = async (url) => {
      const headers = { "content-type": "application/json", authorization: "Bearer t" };
      return (await fetch(url, { method: "POST", headers, body: "{}" })).text();
    };
    assert.match(await page.evaluate(post, `http://127.0.0.1:${port()}/`), /data: sse got 2: {}\n\n$/);
  });

  test("an EventSource that finds no room comes back until there is", async (t) => {
    const holder = await rawClient(t, port("small"), get("/"));
    await holder.sees("data: in");
    assert.match(await respond(t, get("/"), port("small")), /^HTTP\/1.1 503 .*\r\n\r\nfull$/s);
    const events = await listen(t, "/", port("small"));
    await until("its refusal", async () => (await deployment.gateway.metric("halfsync_connections_refused_total")) > 1);
    holder.socket.destroy();
    assert.deepEqual(await events(1), [["in", ""]]);
  });

  test("an EventSource comes back with its last id after a drain, and after a kill", async (t) => {
    const prefix = "é 😀%0A";
    const events = await listen(t, queryOf(["count", prefix]));
    await events(1);
    const [{ id }] = await deployment.commandJson("connections", "--protocol", "feed");
    const second = await deployment.add("gateway");
    assert.equal((await deployment.command("drain", id.split("-")[0], "--over", "1ms")).status, 0);
    await events(2);
    await second.kill();
    await deployment.add("gateway");
    const heard = (await events(3)).map(([data]) => data);
    assert.deepEqual(heard, ["after ", `after ${prefix}1`, `after ${prefix}2`]);
  });
});
