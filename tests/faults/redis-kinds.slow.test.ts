import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { ROOT } from "../harness/folders.ts";
import { needs } from "../harness/needs.ts";
import { withRedis } from "../harness/redis.ts";
import { assertRefused, assertServes, closesOf, deploy, ownRedis } from "./setup.ts";

describe("kinds of Redis", { ...needs("redis-server"), concurrency: 2 }, () => {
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
});
