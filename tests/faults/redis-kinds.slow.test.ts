import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { freePort } from "../harness/child.ts";
import { ROOT } from "../harness/folders.ts";
import { needs } from "../harness/needs.ts";
import { withRedis } from "../harness/redis.ts";
import { makeCertificates } from "../transports/certificates.ts";
import { assertRefused, assertServes, closesOf, deploy, ownRedis } from "./setup.ts";

const PASSWORD = "p@ss/w#rd?:100%";

describe("kinds of Redis", { ...needs("redis-server"), concurrency: 2 }, () => {
  test("a password works escaped or as it is, and a wrong or missing one is named", async (t) => {
    const redis = await ownRedis(t, ["--requirepass", PASSWORD]);
    const at = (login, path = "") => ({ url: `redis://${login}127.0.0.1:${redis.port}${path}` });
    await assertServes(await deploy(t, ["start"], { redis: at(`:${PASSWORD}@`, "/2") }));
    await assertServes(await deploy(t, ["start"], { redis: at(`default:${encodeURIComponent(PASSWORD)}@`) }));
    assert.doesNotMatch(await assertRefused(t, at(":hunter2@"), /WRONGPASS.*right user and password/), /hunter2/);
    await assertRefused(t, at(""), /NOAUTH.*right user and password/);
    await assertRefused(t, at(`:${PASSWORD}@`, "/99"), /database's number/);
  });

  for (const program of ["redis-server", "redis-server-7", "valkey-server"]) {
    test(`${program} serves under the manual's ACL, which reaches no other prefix`, needs(program), async (t) => {
      const manual = readFileSync(join(ROOT, "docs/operating.md"), "utf8");
      const rules = /^ACL SETUSER (.*)$/m.exec(manual)[1].split(" ");
      const server = await ownRedis(t, [], program);
      await withRedis(server.url, (admin) => admin.acl("SETUSER", ...rules));
      const redis = { url: `redis://halfsync:PASSWORD@127.0.0.1:${server.port}/1` };
      const env = { HALFSYNC_PREFIX: "halfsync" };

      const deployment = await deploy(t, ["gateway", "lf"], { redis, env });
      const client = await assertServes(deployment);
      for (const command of [["status"], ["parked", "list"]]) {
        assert.doesNotMatch((await deployment.command(...command)).output, /HS_/);
      }
      await deployment.gateway.stop();
      assert.deepEqual(await closesOf(deployment, [client]), [["shutdown", 1]]);
      await deployment.workers[0].logged(/^wound up/);
      const denials = await withRedis(server.url, (admin) => admin.acl("LOG"));
      assert.deepEqual(denials, []);
      await assertRefused(t, redis, /NOPERM.*Securing Redis/);
    });
  }

  test(
    "TLS works with a private CA and a client certificate, and an unknown CA is named",
    needs("openssl"),
    async (t) => {
      const { path } = makeCertificates(t);
      const port = await freePort();
      const files = { cert: "first/server.crt", key: "first/server.key", "ca-cert": "ca.crt" };
      const args = Object.entries(files).flatMap(([name, file]) => [`--tls-${name}-file`, path(file)]);
      await ownRedis(t, ["--tls-port", port, ...args]);
      const url = `rediss://localhost:${port}?cert=${path("device.crt")}&key=${path("device.key")}`;
      await assertServes(await deploy(t, ["start"], { redis: { url: `${url}&ca=${path("ca.crt")}` } }));
      await assertRefused(t, { url }, /certificate.*\?ca=/);
    },
  );
});
