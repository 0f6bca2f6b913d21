import assert from "node:assert/strict";
import { test } from "node:test";
import { GatewayRig, send } from "../../../../tests/harness/gateway-rig.ts";

const MEMBERS = 100;

/** Has some members of a group flood it, each run with one large message. Returns the sizes of their second runs. */
async function secondRunsOf(senders) {
  const rig = new GatewayRig({ maxBufferedBytes: 2 ** 30 });
  const links = [];
  while (links.length < MEMBERS) links.push(await rig.open());
  for (const link of links) {
    link.feed("join\n");
    await rig.commit(link, [{ op: "join", group: "room" }]);
    link.write = () => {};
  }
  const flooding = links.slice(0, senders);
  for (const link of flooding) link.feed("line\n".repeat(100));
  for (const link of flooding) await rig.commit(link, [send({ groups: ["room"] }, "x".repeat(40_000))]);
  return Promise.all(flooding.map(async (link) => (await rig.runsOf(link))[0].events.length));
}

test("a broadcaster's runs grow while it is alone, and shrink when many together keep the gateway busy", async () => {
  const [alone] = await secondRunsOf(1);
  const last = (await secondRunsOf(40)).at(-1);
  assert.ok(alone > 8 && last <= 2, `${alone} events alone, and ${last} among many`);
});
