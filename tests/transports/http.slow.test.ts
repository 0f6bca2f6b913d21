import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { describe, test } from "node:test";
import { Deployment } from "../harness/deployment.ts";
import { needs } from "../harness/needs.ts";
import { APP, run, statusesOf } from "./clients.ts";

describe("HTTP", () => {
  test("serves curl: keep-alive, Expect, a chunked body, and an offer of h2c", needs("curl"), async (t) => {
    const deployment = await Deployment.start(APP, { workers: 1 });
    t.after(() => deployment.stop());
    const url = (path) => `http://127.0.0.1:${deployment.gateway.port("web")}${path}`;
    const curl = (args, input?) => run("curl", ["-si", "--noproxy", "*", ...args], input);
    assert.match(await curl(["--http2", url("/a"), url("/b")]), /x-count: 1\r\n.*x-count: 2\r\n/s);
    const body = randomBytes(2 ** 21);
    const output = await curl(["-H", "Expect: 100-continue", "-T", "-", url("/up")], body);
    assert.deepEqual(statusesOf(output), [100, 200]);
    assert.ok(output.endsWith(`\r\n\r\n${body.toString("latin1")}`));
  });
});
