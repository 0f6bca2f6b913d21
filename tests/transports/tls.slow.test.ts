import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { after, before, describe, test } from "node:test";
import { Child, freePort } from "../harness/child.ts";
import { Deployment } from "../harness/deployment.ts";
import { needs } from "../harness/needs.ts";
import { until } from "../harness/until.ts";
import { makeCertificates } from "./certificates.ts";
import { APP, rawClient, run } from "./clients.ts";

const [PROXY, TLS, PROXY_TLS] = [1, 2, 3];

describe("TLS and the PROXY protocol", needs("openssl"), () => {
  const certs = makeCertificates({ after });
  let deployment;
  const port = (index) => deployment.gateway.port("stream", index);
  const failedHandshakes = () => deployment.gateway.metric("halfsync_handshakes_failed_total");

  before(async () => {
    deployment = await Deployment.start(APP, { workers: 1, env: { CERTS: certs.folder } });
  });
  after(() => deployment.stop());

  test("HAProxy passes on the addresses of its clients", needs("haproxy", "curl"), async (t) => {
    const [lines, https] = [await freePort(), await freePort()];
    const section = (from, to) => `listen p${from}\n bind 127.0.0.1:${from}\n server s 127.0.0.1:${to} send-proxy-v2\n`;
    const defaults = "defaults\n mode tcp\n timeout connect 9s\n timeout client 9s\n timeout server 9s\n";
    const sections = section(lines, port(PROXY)) + section(https, deployment.gateway.port("web", 1));
    writeFileSync(certs.path("haproxy.cfg"), `global\n maxconn 64\n${defaults}${sections}`);
    const haproxy = new Child("haproxy", ["-db", "-f", certs.path("haproxy.cfg")]);
    t.after(() => haproxy.kill());

    const client = await haproxy.until("it listens", () => rawClient(t, lines, "who\r\n").catch(() => false));
    await client.sees(`"remotePort":${client.port}`);
    const trust = ["--cacert", certs.path("ca.crt"), "--resolve", `localhost:${https}:127.0.0.1`];
    const output = await run("curl", [
      "-si",
      "--noproxy",
      "*",
      ...trust,
      "-d",
      "hello",
      `https://localhost:${https}/a`,
    ]);
    assert.match(output, /x-seen: POST \/a from 127\.0\.0\.1\r\n.*\r\n\r\nhello$/s);
  });

  test("HAProxy's health checks pass, run no callback, and count as no failure", needs("haproxy"), async (t) => {
    const { gateway } = deployment;
    const counts = async () => [await gateway.metric("halfsync_connections_accepted_total"), await failedHandshakes()];
    const before = await counts();
    const admin = new URL(gateway.httpUrl).port;
    const servers = [
      `${port(PROXY)} send-proxy-v2`,
      `${port(PROXY)} send-proxy`,
      `${port(PROXY_TLS)} send-proxy-v2`,
      `${port(PROXY_TLS)} send-proxy-v2 ssl verify none`,
      `${gateway.port("socket", 2)} send-proxy-v2 ssl verify none`,
      `${gateway.port("web", 1)} send-proxy-v2`,
      `${port(TLS)}`,
      `${gateway.port("socket")}`,
      `${admin} send-proxy-v2\n option httpchk GET /readyz`,
      `${admin} send-proxy\n option httpchk GET /readyz`,
    ];
    const stats = await freePort();
    const backends = servers.map(
      (server, at) => `backend b${at}\n server s 127.0.0.1:${server.replace(/^\d+/, "$& check")}\n`,
    );
    const defaults = "defaults\n timeout connect 9s\n timeout client 9s\n timeout server 9s\n timeout check 9s\n";
    const page = `listen stats\n mode http\n bind 127.0.0.1:${stats}\n stats uri /\n`;
    writeFileSync(
      certs.path("checks.cfg"),
      `global\n maxconn 64\n max-spread-checks 1\n${defaults}${page}${backends.join("")}`,
    );
    const haproxy = new Child("haproxy", ["-db", "-f", certs.path("checks.cfg")]);
    t.after(() => haproxy.kill());
    await haproxy.until("every check has passed", async () => {
      const table = await fetch(`http://127.0.0.1:${stats}/;csv`).then(
        (response) => response.text(),
        () => "",
      );
      return table.match(/,L[467]OK,/g)?.length === servers.length;
    });
    // A peer that sends only a header and stays is accepted after a delay, by which time HAProxy's checks are counted.
    const silent = await rawClient(t, port(PROXY), "PROXY UNKNOWN\r\n");
    await until("it to be let in", async () => (await counts())[0] > before[0]);
    assert.deepEqual(await counts(), [before[0] + 1, before[1]]);
    silent.socket.write("who\n");
    await silent.sees(`"remotePort":${silent.port}`);
  });
});
