import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { freePort } from "../harness/child.ts";
import { needs } from "../harness/needs.ts";
import { untilStatus } from "../harness/status.ts";
import { until } from "../harness/until.ts";
import { makeCertificates } from "./certificates.ts";
import { deploy, startServer } from "./dial.ts";

describe("dialling", { concurrency: 3 }, () => {
  test("a server that is down is a finding and a metric, until it is back; a drain hands the dial over", async (t) => {
    const port = await freePort();
    const deployment = await deploy(t, { port }, { completers: 1 });
    const { code, problem } = await untilStatus(deployment, "a finding", ({ findings }) => findings[0]);
    assert.equal(code, "dial-down");
    assert.match(problem, new RegExp(`127.0.0.1:${port}, which protocol feed dials: connect ECONNREFUSED`));
    assert.equal(await deployment.metric("halfsync_dials_down"), 1);

    const server = await startServer(t, { port });
    const first = await server.peer(0);
    assert.equal(await deployment.metric("halfsync_dials_down"), 0);
    const { gatewayId } = (await deployment.commandJson("status")).members[0];
    await deployment.add("gateway");
    await deployment.command("drain", gatewayId, "--over", "1h");
    assert.equal(await first.ask("still"), "got still");
    await deployment.command("drain", gatewayId, "--over", "0s");
    await server.peer(1);
    assert.equal(server.most, 1);
    assert.equal(await deployment.running("gateway")[1].metric("halfsync_connections"), 1);
    await untilStatus(deployment, "no finding", ({ findings }) => findings.length === 0);
  });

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
