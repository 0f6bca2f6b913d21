import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { freePort } from "../harness/child.ts";
import { needs } from "../harness/needs.ts";
import { makeCertificates } from "../transports/certificates.ts";
import { assertRefused, assertServes, deploy, ownRedis } from "./setup.ts";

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
