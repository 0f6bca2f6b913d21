import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { freePort } from "../harness/child.ts";
import { needs } from "../harness/needs.ts";
import { until } from "../harness/until.ts";
import { makeCertificates } from "./certificates.ts";
import { deploy, startServer } from "./dial.ts";

describe("dialling", { concurrency: 2 }, () => {
  test("a gateway backs off while the server is away, and dials again when the server hangs up", async (t) => {
    const port = await freePort();
    const deployment = await deploy(t, { port }, { mode: "memory" });
    const retries = () => deployment.logs.filter(({ msg }) => msg === "will dial again");
    await until("three attempts", () => retries().length >= 3);
    for (const [index, { why, delayMs }] of retries().slice(0, 3).entries()) {
      assert.match(why, /ECONNREFUSED/);
      assert.ok(delayMs >= 100 * 2 ** index && delayMs <= 200 * 2 ** index, `${delayMs} ms at attempt ${index}`);
    }
    const server = await startServer(t, { port });
    (await server.peer(0)).destroy();
    await server.peer(1);
  });

  test("with TLS a gateway shows its certificate, and checks the server's", needs("openssl"), async (t) => {
    const { path, read } = makeCertificates(t);
    const own = { cert: read("live/server.crt"), key: read("live/server.key"), ca: read("ca.crt"), requestCert: true };
    const { port, peer } = await startServer(t, { tls: own });
    const tls = { ca: path("ca.crt"), cert: path("device.crt"), key: path("device.key"), serverName: "localhost" };
    const start = (tls) => deploy(t, { port, tls }, { mode: "memory" });
    const dialError = async (tls) => (await (await start(tls)).gateway.logged(/will dial again/)).why;

    await start(tls);
    await peer(0, "first");
    assert.match(await dialError(true), /self-signed|unable to verify/);
    assert.match(await dialError({ ...tls, serverName: "other.example" }), /does not match/);
    await assert.rejects(start({ ca: path("ca.key") }), /Cannot dial .* tls\.ca, \S+, does not hold a certificate/);
  });
});
