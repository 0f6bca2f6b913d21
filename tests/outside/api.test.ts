import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { Deployment } from "../harness/deployment.ts";
import { APP, binaryDevice, closeReason, completionsOf, device } from "./devices.ts";
import { request, TOKEN } from "./http.ts";

test("there is no API without HALFSYNC_API_TOKEN", async (t) => {
  const deployment = await Deployment.start(APP, { mode: "memory" });
  t.after(() => deployment.stop());
  for (const path of ["connections", "openapi.json"])
    assert.equal((await request(deployment.gateway, path)).status, 404);
});

for (const mode of ["memory", "hsha"]) {
  describe(`the HTTP API, ${mode}`, () => {
    let deployment;
    const call = (...args) => request(deployment.gateway, ...args);
    before(async () => {
      const env = { HALFSYNC_API_TOKEN: TOKEN, HALFSYNC_LOG_LEVEL: "debug" };
      deployment = await Deployment.start(APP, { mode, workers: 1, env });
    });
    after(() => deployment.stop());

    test("needs the token on every route, and never logs it", async () => {
      const ada = await device(deployment, "bind guarded");
      const body = { to: { user: "guarded" }, message: "in" };
      for (const authorization of ["", TOKEN, `Bearer ${TOKEN}x`, `Bearer ${TOKEN.slice(0, -1)}`, `Basic ${TOKEN}`]) {
        for (const [path, sent] of [
          ["connections"],
          ["openapi.json"],
          ["send", body],
          ["ask", body],
          ["close", body],
          ["erase", body],
          ["actors"],
        ]) {
          const { status, code } = await call(path, sent, { authorization });
          assert.deepEqual([status, code], [401, "HS_UNAUTHORIZED"]);
        }
      }
      assert.equal(
        (await call("send", { ...body, message: "let in" }, { authorization: `bearer  ${TOKEN}` })).status,
        202,
      );
      assert.equal(await ada.next(), "let in");
      assert.ok(!deployment.gateway.output.includes(TOKEN.slice(0, -1)));
    });

    test("sends, waits for the completion if asked, and closes", async () => {
      const ada = await device(deployment, "bind ada");
      const to = { user: "ada" };
      assert.deepEqual(await call("send", { to, message: "one" }), { status: 202 });
      const outcome = { written: [ada.id], failed: [] };
      assert.deepEqual(await call("send", { to, message: "two", key: "k", wait: true }), { status: 200, ...outcome });
      assert.deepEqual(await completionsOf(deployment, "k"), [{ key: "k", ...outcome, protocol: "device" }]);
      assert.deepEqual(await call("close", { to }), { status: 202 });
      assert.deepEqual(await ada.rest(), ["one", "two"]);
      assert.equal(await closeReason(deployment, ada.id), "server");
    });

    test("sends bytes, through the codec or past it", async () => {
      const binary = await binaryDevice(deployment, "bytes");
      await call("send", { to: { user: ["bytes"] }, base64: "/w\nA=\n" });
      await call("send", { to: { connection: binary.id }, base64: "/wA=", raw: true });
      await binary.receives("02ff00ff00");
    });

    test("asks, and gives each way that an ask fails its own status", async () => {
      const meter = await device(deployment, "bind meter");
      const body = { to: { user: "meter" }, message: "read", token: "t" };
      const failure = async (changes) => {
        const { status, code } = await call("ask", { ...body, ...changes });
        return [status, code];
      };
      const asking = call("ask", body);
      assert.equal(await meter.next(), "read");
      assert.deepEqual(await failure({}), [409, "HS_TOKEN_IN_USE"]);
      meter.send("answer t rich");
      assert.deepEqual(await asking, { status: 200, answer: { bytes: { base64: "AP8=" }, seen: ["1"] } });
      assert.deepEqual(await failure({ timeoutMs: 20 }), [504, "HS_NO_ANSWER"]);
      assert.deepEqual(await failure({ to: { user: "nobody" } }), [404, "HS_OFFLINE"]);
    });

    test("lists in pages, which miss nobody when others leave meanwhile", async () => {
      const members = [];
      for (let count = 0; count < 5; count++) members.push(await device(deployment, "join paged"));
      const first = await call("connections?group=paged&limit=2");
      assert.equal(first.total, 5);
      members[0].destroy();
      await closeReason(deployment, members[0].id);
      const second = await call(`connections?group=paged&limit=3&cursor=${first.next}`);
      assert.equal(second.next, undefined);
      assert.deepEqual(
        [...first.connections, ...second.connections].map(({ id, groups }) => [id, groups]),
        members.map(({ id }) => [id, ["paged"]]),
      );
    });

    test("says what is wrong with a request", async () => {
      const to = { user: "a" };
      for (const [args, status, message] of [
        [["send", { to: { group: "a", exept: "b" }, message: "x" }], 400, /body.to.exept is not a known field/],
        [["send", { to, message: "x", wiat: true }], 400, /body.wiat is not a known field/],
        [["send", { to: {}, message: "x" }], 400, /A target is/],
        [["send", { message: "x" }], 400, /required property 'to'/],
        [["send", { to }], 400, /either `message`/],
        [["send", { to, message: "x", raw: true }], 400, /needs `base64`/],
        [["send", { to, base64: "not base64!" }], 400, /body.base64 must match/],
        [["send", { to, message: "x", id: "a\nb" }], 400, /id has no control characters/],
        [["send", { to, message: 7 }], 400, /cannot be encoded/],
        [["send", "{"], 400, /JSON/],
        [["send", "a=b", { "content-type": "application/x-www-form-urlencoded" }], 415, /Content-Type/],
        [["connections?protocol=mqtt"], 400, /It has: device, binary/],
        [["connections?users=a"], 400, /users is not a known field/],
        [["connections?limit=1001"], 400, /limit must be <= 1000/],
        [["connections?cursor=x"], 400, /cursor must match/],
      ]) {
        const reply = await call(...args);
        assert.match(reply.message, message);
        assert.equal(reply.status, status);
        assert.match(reply.code, /^HS_BAD_/);
      }
    });

    test("describes itself in OpenAPI", async () => {
      const { openapi, paths, servers = [{ url: "" }], security } = await call("openapi.json");
      assert.deepEqual([openapi, security], ["3.1.0", [{ token: [] }]]);
      const routes = Object.keys(paths).map((path) => servers[0].url + path);
      assert.deepEqual(
        routes,
        "connections send ask close post deliver cancel give-up park erase actors actor"
          .split(" ")
          .map((name) => `/v1/${name}`),
      );
      assert.deepEqual(Object.keys(paths["/v1/ask"].post.responses), [
        "200",
        "400",
        "401",
        "404",
        "409",
        "410",
        "503",
        "504",
      ]);
    });
  });
}
