// The real SDK, around the real gateway and callback code on one thread.
import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";
import { setImmediate as nextTurn } from "node:timers/promises";
import { http, jsonLines, lines } from "@halfsync/api";
import { startApp } from "@halfsync/testing";
import { SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { NodeSDK } from "@opentelemetry/sdk-node";

const spans = [];
let processorFault;
const failAt = (step) => assert.notEqual(processorFault, step);
const processor = {
  onStart: () => failAt("start"),
  onEnd(span) {
    failAt("end");
    spans.push(span);
  },
};
new NodeSDK({ spanProcessors: [processor], metricReaders: [], logRecordProcessors: [], resourceDetectors: [] }).start();
const tracer = trace.getTracer("test");

beforeEach(() => {
  spans.length = 0;
  processorFault = undefined;
});

const [TRACE, CALLER] = ["1a".repeat(16), "2b".repeat(8)];
const HEADERS = { traceparent: `00-${TRACE}-${CALLER}-01`, tracestate: "vendor=1" };

async function start(t, protocol, more = {}) {
  const main = { listen: [{ port: 0 }], codec: lines(), ...protocol };
  const server = await startApp({ protocols: { main }, ...more }, { allowErrors: true, waitMs: 50 });
  t.after(() => server.stop());
  return server;
}

/** Each span that has ended, as "ancestor > span". `caller` is the span that `HEADERS` name. */
function paths() {
  const pathOf = ({ name, parentSpanContext: parent }) => {
    if (!parent) return name;
    if (parent.traceId === TRACE && parent.spanId === CALLER) return `caller > ${name}`;
    return `${pathOf(spans.find((span) => span.spanContext().spanId === parent.spanId))} > ${name}`;
  };
  return spans.map(pathOf).sort();
}

test("callbacks that overlap each get their own children, and the frames of a connection begin their own traces", async (t) => {
  const server = await start(t, {
    async onFrame(_conn, line) {
      await nextTurn();
      tracer.startSpan("query", { attributes: { line } }).end();
      trace.getActiveSpan().setAttribute("line", line);
    },
  });
  const clients = [await server.connect("main"), await server.connect("main")];
  for (const client of clients) client.send(`${client.id} one`, `${client.id} two`);
  await server.settle();
  assert.deepEqual(paths(), [...Array(4).fill("main onFrame"), ...Array(4).fill("main onFrame > query")]);
  for (const traced of Map.groupBy(spans, (span) => span.spanContext().traceId).values())
    assert.deepEqual([traced.length, traced[0].attributes.line], [2, traced[1].attributes.line]);
});

test("a span shows how long its frame waited, and its log lines name it", async (t) => {
  const first = Promise.withResolvers();
  const server = await start(t, {
    onFrame: (_conn, line, frame) => (line === "slow" ? first.promise : frame.log.info("ran")),
  });
  const client = await server.connect("main");
  client.send("slow", "next");
  await server.advance(700);
  first.resolve();
  await server.settle();

  const { kind, attributes, startTime, events } = spans[1];
  const msOf = ([seconds, nanoseconds]) => seconds * 1000 + nanoseconds / 1e6;
  assert.deepEqual([kind, events[0].name], [SpanKind.CONSUMER, "callback started"]);
  assert.ok(msOf(events[0].time) - msOf(startTime) >= 699);
  assert.deepEqual(attributes, {
    "halfsync.protocol": "main",
    "halfsync.callback": "onFrame",
    "halfsync.connection": client.id,
    "halfsync.frame": `${client.id}.2`,
    "halfsync.attempt": 1,
    "halfsync.queue_wait_ms": 700,
  });
  const { fields } = server.logs.find(({ message }) => message === "ran");
  assert.deepEqual([fields.trace_id, fields.span_id], [spans[1].spanContext().traceId, spans[1].spanContext().spanId]);
});

for (const [name, codec] of Object.entries({ http: http(), lines: lines() })) {
  test(`with the codec ${name}, each request's own trace is continued, through posts and completions`, async (t) => {
    const bodies = [];
    const server = await start(
      t,
      {
        listen: [{ port: 0, transport: "http" }],
        codec,
        onFrame(conn, message) {
          bodies.push(String(message.body ?? message));
          conn.send(message.body ? {} : "", { key: "reply" });
          conn.to({ actor: "a" }).post(1);
        },
        actor: { onMessage() {} },
      },
      { onCompletion() {} },
    );
    const client = await server.connect("main");
    await client.request({ body: "traced", headers: HEADERS });
    await client.request({ body: "plain" });
    await client.request({ body: "unsampled", headers: { traceparent: `00-${TRACE}-${CALLER}-00` } });
    await server.settle();
    const tree = ["main onFrame", "main onFrame > main actor.onMessage", "main onFrame > main onCompletion"];
    assert.deepEqual(paths(), [...tree.map((path) => `caller > ${path}`), ...tree]);
    assert.deepEqual(bodies, ["traced", "plain", "unsampled"]);
    const traced = spans.map((span) => span.spanContext()).filter(({ traceId }) => traceId === TRACE);
    assert.deepEqual(
      traced.map(({ traceState }) => traceState.serialize()),
      Array(3).fill("vendor=1"),
    );
  });
}

test("an upgrade request's trace covers onUpgrade, onOpen and its task, and a cancelled task is no error", async (t) => {
  const server = await start(t, {
    listen: [{ port: 0, transport: "websocket" }],
    onUpgrade: (_conn, request) => assert.equal(request.url, "/"),
    onOpen: (conn) => conn.startTask("feed"),
    onFrame: (conn) => conn.cancelTask("feed"),
    tasks: { feed: () => new Promise(() => {}) },
  });
  (await server.connect("main", { headers: HEADERS })).send("stop");
  await server.settle();
  assert.deepEqual(paths(), [
    "caller > main onOpen",
    "caller > main onOpen > main tasks.feed",
    "caller > main onUpgrade",
    "main onFrame",
  ]);
  assert.ok(spans.every(({ status }) => status.code === SpanStatusCode.UNSET));
  assert.equal(spans.find(({ name }) => name === "main tasks.feed").attributes["halfsync.abandoned"], true);
});

test("calls from outside continue the caller's span", async (t) => {
  const server = await start(t, { actor: { onMessage() {} } }, { onCompletion() {} });
  await tracer.startActiveSpan("job", async (span) => {
    const actor = server.to({ actor: "a" });
    await actor.post(1);
    await actor.deliver("order", { id: "1", ttlMs: 1000 });
    await actor.cancel("1");
    await actor.send("news", { key: "k" });
    span.end();
  });
  await server.to({ actor: "a" }).deliver("order", { id: "2", ttlMs: 1000 });
  const names = ["actor.cancel", "actor.deliver", "actor.onMessage", "onCompletion"];
  assert.deepEqual(paths(), ["job", ...names.map((name) => `job > main ${name}`)]);
});

test("each failed attempt has a span with its error, which is the active one in onFailure and quotes no payload", async (t) => {
  const active = [];
  const server = await start(
    t,
    {
      codec: jsonLines(),
      timeoutMs: 1000,
      onFrame: (_conn, _message, { attempt }) =>
        [() => assert.fail("no"), () => new Promise(() => {})][attempt - 1]?.(),
    },
    { onFailure: () => active.push(trace.getActiveSpan()) },
  );
  const client = await server.connect("main");
  client.write(Buffer.from("1\nsecret\n"));
  await server.advance(2000);
  assert.deepEqual(
    spans.map(({ status, attributes }) => [
      status.code,
      attributes["error.type"],
      "halfsync.queue_wait_ms" in attributes,
    ]),
    [
      [SpanStatusCode.ERROR, "ERR_ASSERTION", true],
      [SpanStatusCode.ERROR, "HS_TIMEOUT", false],
      [SpanStatusCode.UNSET, undefined, false],
      [SpanStatusCode.ERROR, "HS_BAD_FRAME", true],
    ],
  );
  assert.deepEqual(
    active.map((span) => spans.indexOf(span)),
    [0, 1, 3],
  );
  assert.equal(spans[0].events.at(-1).attributes["exception.message"], "no");
  assert.doesNotMatch(JSON.stringify([spans[3].status, spans[3].events]), /secret/);
});

for (const step of ["start", "end"]) {
  test(`a span processor that throws at the ${step} fails no callback`, async (t) => {
    const server = await start(t, { onFrame: (conn, line) => conn.send(line) });
    processorFault = step;
    const client = await server.connect("main");
    client.send("one");
    assert.deepEqual([await client.next(), server.failures], ["one", []]);
  });
}
