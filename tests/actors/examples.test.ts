import assert from "node:assert/strict";
import { test } from "node:test";
import hl7 from "simple-hl7";
import { range } from "../behaviour/suite.ts";
import { freePort } from "../harness/child.ts";
import { until } from "../harness/until.ts";
import { deploy } from "./examples.ts";

test("the HL7 channel, between two ends of simple-hl7", async (t) => {
  const port = await freePort();
  const received = [];
  const receiver = hl7.Server.createTcpServer((error, request, response) => {
    if (error) return;
    const number = Number(request.msg.getSegment("PID").getField(1));
    const count = received.push({ id: request.msg.header.getField(8), number });
    // The receiver hangs up after refusing the fifth message, and goes down without answering the tenth.
    if (count === 5) response.ack.getSegment("MSA").setField(1, "AE");
    if (count === 10) receiver.stop();
    else response.end();
    if (count === 5 || count === 10) response.socket.end();
  });
  receiver.start(port);
  t.after(() => receiver.stop());
  const { deployment, outside } = await deploy(t, "hl7-channel.ts", { workers: 3 }, { FORWARD_PORT: String(port) });
  const channel = outside.to({ protocol: "outbound", actor: "channel" });
  const holds = (count) =>
    until(`${count} in the mailbox`, async () => (await channel.inspect())?.deliveries === count);

  /** Every message has the same control id, as from some real senders. */
  function messageOf(number, time = "20250101000000") {
    const message = new hl7.Message("LAB", "NORTH", "HUB", "SOUTH", time, "", ["ADT", "A01"], "1", "P", "2.5");
    message.addSegment("PID", String(number));
    return message;
  }
  const sender = hl7.Server.createTcpClient({
    host: "127.0.0.1",
    port: deployment.gateway.port("inbound"),
    keepalive: true,
  });
  t.after(() => sender.close());
  const send = (message) =>
    new Promise((resolve, reject) => {
      sender.send(message, (error, ack) =>
        error ? reject(error) : resolve(ack.getSegment("MSA").toString(ack.header.delimiters)),
      );
    });
  async function sendAll(from, to) {
    for (let number = from; number < to; number++) {
      assert.equal(await send(messageOf(number)), "MSA|AA|1");
      if (number % 7 === 0) sender.close();
    }
  }

  await sendAll(0, 9);
  await until("the outage", () => received.length === 10);
  await sendAll(9, 30);
  // The last message is sent again, as after an ACK that was lost.
  sender.close();
  assert.equal(await send(messageOf(29, "20250101000100")), "MSA|AA|1");
  assert.match(await send("not HL7"), /^MSA\|AR/);
  await holds(22);

  receiver.start(port);
  const [first, second] = deployment.workers;
  const killAt = (count, worker) =>
    until("the next kill", () => received.length >= count, 90_000).then(() => worker.kill());
  await Promise.all([
    killAt(15, first),
    killAt(35, second),
    until("the redial", () => received.length > 10, 90_000).then(() => sendAll(30, 60)),
  ]);
  await until("the last message", () => received.at(-1).number === 59);
  await holds(0);

  // The two that were not accepted came again, under the same id.
  assert.deepEqual(
    received.map(({ number }) => number),
    range(60).toSpliced(8, 0, 8).toSpliced(4, 0, 4),
  );
  assert.equal(new Set(received.map(({ id }) => id)).size, 60);
});
