import assert from "node:assert/strict";
import { join } from "node:path";
import { connect } from "../../packages/api/src/index.ts";
import { loadApp } from "../../packages/cli/src/load-app.ts";
import { until } from "../harness/until.ts";

export const APP = join(import.meta.dirname, "app.ts");
const app = await loadApp(APP);

/** Reads a new client's id, and has it say some lines. */
export async function greet(client, ...lines) {
  client.id = await client.next();
  for (const line of lines) assert.equal(await client.ask(line), "ok");
  return client;
}

export async function device(deployment, ...lines) {
  return greet(await deployment.connect("device"), ...lines);
}

/** A connection of the binary protocol. What it receives from now on is in `hex`, and `receives` checks that. */
export async function binaryDevice(deployment, user) {
  const client = await deployment.connect("binary");
  client.socket.write(Buffer.from([user.length, ...Buffer.from(user)]));
  client.id = await client.next();
  client.hex = "";
  client.socket.setEncoding("hex").on("data", (hex) => {
    client.hex += hex;
  });
  client.receives = async (hex) => {
    await until(hex, () => client.hex.length >= hex.length);
    assert.equal(client.hex, hex);
    client.hex = "";
  };
  return client;
}

export function clientOf({ env }, options = {}) {
  return connect(app, { redisUrl: env.REDIS_URL, prefix: env.HALFSYNC_PREFIX, ...options });
}

/** The completions of a key that the app has seen, once there is one. */
export async function completionsOf(deployment, key) {
  const seen = () => deployment.logs.filter((entry) => entry.completion?.key === key).map((entry) => entry.completion);
  await until(`the completion of ${key}`, () => seen().length > 0);
  return seen();
}

export async function closeReason(deployment, id) {
  return (await until(`the close of ${id}`, () => deployment.logs.find((entry) => entry.closed === id))).reason;
}
