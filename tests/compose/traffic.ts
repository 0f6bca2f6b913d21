import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { LineClient } from "../harness/client.ts";

const CLIENTS = 20;
const PIPELINED = 10;

/**
 * Runs `action` while clients send numbered lines to the demo's echo. Each line must come back once and in order, on
 * the same connection, from before the action until after it.
 */
export async function underEchoLoad(port, action) {
  const clients = await Promise.all(Array.from({ length: CLIENTS }, () => LineClient.connect(port)));
  let round = 0;
  const exchange = () => {
    const lines = Array.from({ length: PIPELINED }, (_, index) => `${round}.${index}`);
    round++;
    return Promise.all(
      clients.map(async (client) => {
        client.send(lines);
        assert.deepEqual(await client.take(PIPELINED, 90_000), lines);
      }),
    );
  };

  let isOver = false;
  const keepExchanging = async () => {
    while (!isOver) await Promise.all([exchange(), sleep(5)]);
    await exchange();
  };

  try {
    await Promise.all(clients.map((client) => client.next()));
    await exchange();
    await Promise.all([keepExchanging(), action().finally(() => (isOver = true))]);
    for (const client of clients) client.send("quit");
    for (const client of clients) assert.deepEqual(await client.rest(), ["Byebye"]);
  } finally {
    for (const client of clients) client.destroy();
  }
}

/** Two clients meet in the demo's chat, and a `!` line gets its completion. */
export async function assertChatWorks(port) {
  const join = async () => {
    const client = await LineClient.connect(port);
    return [client, (await client.next()).replace("Welcome ", "")];
  };
  const [first, firstId] = await join();
  const [second, secondId] = await join();
  assert.equal(await first.next(), `* ${secondId} joined`);
  assert.equal(await first.ask("!hello"), "* written 1, failed 0");
  assert.equal(await second.next(), `${firstId}: !hello`);
  first.send("quit");
  assert.equal(await second.next(), `* ${firstId} left`);
  second.send("quit");
  await second.closed;
}
