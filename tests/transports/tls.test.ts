import assert from "node:assert/strict";
import { once } from "node:events";
import { copyFileSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { Duplex } from "node:stream";
import { after, before, describe, test } from "node:test";
import { Deployment } from "../harness/deployment.ts";
import { needs } from "../harness/needs.ts";
import { until } from "../harness/until.ts";
import { makeCertificates } from "./certificates.ts";
import { APP, closeReason, frame, rawClient, request, run, tlsClient, upgradeRequest } from "./clients.ts";

const [PLAIN, PROXY, TLS, PROXY_TLS, MUTUAL, OLD_TLS] = [0, 1, 2, 3, 4, 5];
const V1 = "PROXY TCP4 192.0.2.7 192.0.2.1 4711 443\r\n";
const V2 = Buffer.from("0d0a0d0a000d0a515549540a2111000cc0000207c0000201126701bb", "hex");

describe("TLS and the PROXY protocol", needs("openssl"), () => {
  const certs = makeCertificates({ after });
  const ca = certs.read("ca.crt");
  const identity = (name) => ({ cert: certs.read(`${name}.crt`), key: certs.read(`${name}.key`) });
  let deployment;
  const port = (index) => deployment.gateway.port("stream", index);
  const failedHandshakes = () => deployment.gateway.metric("halfsync_handshakes_failed_total");
  const who = async (client) => JSON.parse(await client.ask("who"));
  const sClient = (port, input, ...more) => {
    const trust = ["-CAfile", certs.path("ca.crt"), "-verify_return_error"];
    return run("openssl", ["s_client", "-quiet", "-connect", `127.0.0.1:${port}`, ...trust, ...more], input);
  };
  /** A stream whose first write goes out in one packet with the header. */
  function behindHeader(t, port, header) {
    const socket = connect(port, "127.0.0.1");
    t.after(() => socket.destroy());
    const headers = [Buffer.from(header)];
    const stream = new Duplex({
      read() {},
      write: (bytes, _, done) => socket.write(Buffer.concat([...headers.splice(0), bytes]), done),
    });
    socket.on("data", (bytes) => stream.push(bytes));
    return stream;
  }

  before(async () => {
    deployment = await Deployment.start(APP, { workers: 1, completers: 0, env: { CERTS: certs.folder } });
  });
  after(() => deployment.stop());

  test("TLS 1.0 is refused with its cause, unless the listener allows it", async () => {
    const old = { ca, minVersion: "TLSv1", maxVersion: "TLSv1", ciphers: "DEFAULT:@SECLEVEL=0" };
    await assert.rejects(tlsClient({ port: port(TLS), ...old }), /protocol version/i);
    await until("the cause", () => deployment.logs.some(({ why }) => why?.includes("tls.minVersion")));
    for (const [options, version] of [
      [old, "TLSv1"],
      [{ ca }, "TLSv1.3"],
    ]) {
      const client = await tlsClient({ port: port(OLD_TLS), ...options });
      assert.deepEqual([await client.ask("hello"), client.socket.getProtocol()], ["hello", version]);
      client.destroy();
    }
  });

  test("serves openssl s_client, and tells callbacks the name that it asked for", async () => {
    const output = await sClient(port(TLS), "who\nquit\n", "-servername", "localhost");
    assert.deepEqual(JSON.parse(output).tls, { serverName: "localhost" });
  });

  test("answers all that a client sent before it shut down its writing side", async () => {
    const client = await tlsClient({ port: port(TLS), ca, allowHalfOpen: true });
    const lines = ["x".repeat(2 ** 20), ...Array.from({ length: 5000 }, (_, index) => `line ${index}`)];
    client.send(lines);
    client.socket.end();
    assert.deepEqual(await client.rest(), lines);
  });

  test("shows a client's certificate to callbacks, in a resumed session too", async (t) => {
    const options = { port: port(MUTUAL), ca, ...identity("device") };
    const first = await tlsClient(options);
    const [session] = await once(first.socket, "session");
    const second = await tlsClient({ ...options, session });
    assert.ok(second.socket.isSessionReused());
    for (const client of [first, second]) {
      t.after(() => client.destroy());
      const { subject, issuer, subjectAltNames, fingerprint256, validTo } = (await who(client)).tls.certificate;
      assert.deepEqual([subject, issuer, subjectAltNames], [{ CN: "device-7" }, { CN: "authority" }, "DNS:localhost"]);
      assert.equal(fingerprint256, client.socket.getCertificate().fingerprint256);
      assert.ok(Date.parse(validTo) > Date.now());
    }
  });

  test("refuses and counts a client with no certificate, or one that the CA did not sign", async () => {
    const before = await failedHandshakes();
    for (const maxVersion of ["TLSv1.2", "TLSv1.3"]) {
      for (const shown of [{}, identity("stranger")]) {
        const asking = tlsClient({ port: port(MUTUAL), ca, maxVersion, ...shown }).then((client) => client.ask("who"));
        await assert.rejects(asking, /Closed with 0|alert|disconnected|ECONNRESET/);
      }
    }
    await until("four failures", async () => (await failedHandshakes()) === before + 4);
  });

  test("closes a connection whose records are broken", async (t) => {
    const plain = connect(port(TLS), "127.0.0.1");
    const client = await tlsClient({ socket: Duplex.from({ readable: plain, writable: plain }), ca });
    t.after(() => plain.destroy());
    const { remotePort } = await who(client);
    plain.write(Buffer.concat([Buffer.of(23, 3, 3, 0, 32), Buffer.alloc(32)]));
    await closeReason(deployment, remotePort);
  });

  test("STARTTLS serves openssl s_client -starttls smtp", async () => {
    const output = await sClient(deployment.gateway.port("mail"), "who\nquit\n", "-starttls", "smtp");
    assert.deepEqual(JSON.parse(output).tls, {});
  });

  test("STARTTLS answers in plaintext, discards plaintext that came early, and works once", async () => {
    const plain = await deployment.connect("mail");
    plain.socket.write("who\r\nSTARTTLS\r\nsmuggled\r\nhalf a li");
    const [, before, goAhead] = await plain.take(3);
    assert.deepEqual([JSON.parse(before).tls, goAhead], [undefined, "220 go ahead"]);
    const client = await tlsClient({ socket: plain.socket, ca });
    assert.equal(await client.ask("first"), "first");
    assert.deepEqual((await who(client)).tls, { serverName: "localhost" });
    client.send("STARTTLS");
    assert.deepEqual(await client.rest(), []);
  });

  test("a failed STARTTLS closes the connection as an error", async (t) => {
    const client = await rawClient(t, deployment.gateway.port("mail"), "STARTTLS\r\n");
    await client.sees("go ahead");
    client.socket.write("this is no hello\r\n");
    assert.equal(await closeReason(deployment, client.port), "error");
  });

  for (const [version, header] of Object.entries({ v1: V1, v2: V2 })) {
    test(`PROXY ${version} works with frames, or the TLS hello, in its packet`, async (t) => {
      const plain = await rawClient(t, port(PROXY), header, "who\r\n");
      plain.socket.end();
      const secure = await tlsClient({ socket: behindHeader(t, port(PROXY_TLS), header), ca });
      for (const { remoteAddress, remotePort } of [JSON.parse(await plain.closed), await who(secure)]) {
        assert.deepEqual([remoteAddress, remotePort], ["192.0.2.7", 4711]);
      }
    });
  }

  test("a listener without proxyProtocol takes the header for a frame", async () => {
    const client = await deployment.connect("stream");
    assert.equal(client.socket.remotePort, port(PLAIN));
    assert.equal(await client.ask(V1.trim()), V1.trim());
    assert.equal((await who(client)).remoteAddress, "127.0.0.1");
  });

  test("a listener with proxyProtocol refuses and counts a client that sends no header", async (t) => {
    const before = await failedHandshakes();
    assert.equal(await (await rawClient(t, port(PROXY), "who\r\n")).closed, "");
    assert.equal(await failedHandshakes(), before + 1);
  });

  test("PROXY and TLS go before WebSocket too", async (t) => {
    const socket = behindHeader(t, deployment.gateway.port("socket", 2), V2);
    const client = await tlsClient({ socket, ca });
    client.socket.write(Buffer.concat([Buffer.from(upgradeRequest()), frame(0x81, "who"), frame(0x81, "\n\n")]));
    const lines = await client.take(6);
    assert.match(lines[5], /"192\.0\.2\.7".*"websocket".*"serverName":"localhost"/);
  });

  test("PROXY and TLS go before SSE too", async (t) => {
    const client = await tlsClient({ socket: behindHeader(t, deployment.gateway.port("socket", 3), V2), ca });
    client.socket.end(request("/", "who"));
    assert.match((await client.rest()).join("\n"), /data: .*"192\.0\.2\.7".*"sse".*"serverName":"localhost"/);
  });

  test("a peer that sends PROXY UNKNOWN and then a frame is served, with the socket's own address", async (t) => {
    await (await rawClient(t, port(PROXY), "PROXY UNKNOWN\r\nwho\n")).sees('"remoteAddress":"127.0.0.1"');
  });

  test("new connections get a replaced certificate, old ones stay, and a broken file changes nothing", async (t) => {
    const served = async () => {
      const client = await tlsClient({ port: port(TLS), ca });
      const name = client.socket.getPeerCertificate().subject.CN;
      client.destroy();
      return name;
    };
    const old = await tlsClient({ port: port(TLS), ca });
    t.after(() => old.destroy());

    symlinkSync("second", certs.path("next"));
    renameSync(certs.path("next"), certs.path("live"));
    await until("the swapped link to count", async () => (await served()) === "second");

    writeFileSync(certs.path("live/server.crt"), "");
    const isWarning = ({ protocol, why }) => protocol === "stream" && /does not hold a certificate/.test(why);
    await until("the warnings", () => deployment.logs.filter(isWarning).length >= 3);
    assert.equal(await served(), "second");

    for (const name of ["server.crt", "server.key"]) {
      copyFileSync(certs.path(`first/${name}`), certs.path("next"));
      renameSync(certs.path("next"), certs.path(`live/${name}`));
    }
    await until("the renamed files to count", async () => (await served()) === "first");
    assert.equal(await old.ask("still here"), "still here");
  });

  test("a bad file at start is one line that names it", async (t) => {
    const own = makeCertificates(t);
    const start = async (folder) => {
      const gateway = deployment.spawn("gateway", { CERTS: folder });
      assert.notEqual(await gateway.exited, 0);
      return gateway.lines.filter((line) => !line.includes('"level":"info"')).join("\n");
    };
    assert.match(await start(own.path("nowhere")), /^.*tls\.cert, \S+server\.crt, cannot be read \(ENOENT\).*$/);
    copyFileSync(own.path("second/server.key"), own.path("live/server.key"));
    assert.match(await start(own.folder), /^.*tls\.key is not the key of \S+server\.crt.*$/);
  });
});
