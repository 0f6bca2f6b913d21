import assert from "node:assert/strict";
import { after } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Deployment } from "../harness/deployment.ts";
import { busyKeys } from "../harness/keys.ts";
import { FaultyProxy } from "../harness/proxy.ts";
import { RedisServer, withRedis } from "../harness/redis.ts";
import { until } from "../harness/until.ts";

export const APP = new URL("./app.ts", import.meta.url);

/** Each mode, and its role that runs connections' callbacks. */
export const RUNNERS = Object.entries({ hsha: "worker", lf: "lf" });

/** Runs one command on a Redis, and returns its reply. */
export const callRedis = ({ url }, ...command) => withRedis(url, (redis) => redis.call(...command));

/** A Redis that ends with the test. It writes before it answers, so even a kill loses nothing that it acknowledged. */
export async function ownRedis(t, args = [], program?) {
  const redis = await RedisServer.start(["--appendfsync", "no", ...args], program);
  t.after(() => redis.stop());
  return redis;
}

/** A proxy in front of this Redis that ends with the test. */
export async function ownProxy(t, redis, options?) {
  const proxy = await FaultyProxy.start(redis.port, options);
  t.after(() => proxy.stop());
  return proxy;
}

/** Starts these roles, on a Redis of their own unless one is given. They end with the test. */
export async function deploy(t, roles, { redis, env } = {}) {
  const deployment = new Deployment(APP, redis ?? (await ownRedis(t)), env);
  t.after(() => deployment.stop());
  await Promise.all(roles.map((role) => deployment.add(role)));
  return deployment;
}

/** Returns the function by which the tests of a suite get one deployment. It starts at the first call, and ends with the suite. */
export function sharedDeployment(roles) {
  const endings = [];
  let deployment;
  after(() => Promise.all(endings.map((end) => end())));
  return () => {
    deployment ??= deploy({ after: (end) => endings.push(end) }, roles);
    return deployment;
  };
}

/** A client that has had its greeting, which is its id. */
export async function greeted(deployment, gateway = deployment.gateway) {
  const client = await deployment.connect("counter", gateway);
  return Object.assign(client, { id: await client.next(), frames: 0 });
}

/** Connects `length` clients, and waits for each one's greeting. */
export const crowd = (deployment, length, gateway?) =>
  Promise.all(Array.from({ length }, () => greeted(deployment, gateway)));

/** The gateway's id, with which each of its connections' ids begins. */
export const gatewayIdOf = (client) => client.id.split("-")[0];

/** Waits until a metric of a process, or of a whole deployment, is at least this. */
export const reaches = (source, metric, least) =>
  until(`${metric} to reach ${least}`, async () => (await source.metric(metric)) >= least);

/** Waits until a callback has begun a `wait` frame. */
export const untilWaiting = (deployment) =>
  until("a callback to begin its wait", () => deployment.logs.some(({ waiting }) => waiting));

/** Sends a line, and checks that the next to come is its reply, from the right state. */
export async function exchange(client, line = "ping") {
  client.send(line);
  await assertAnswered(client, line);
}

/** Checks that the next lines to come are the replies to these. */
export async function assertAnswered(client, ...lines) {
  const replies = lines.map((line) => `${++client.frames} ${line.slice(0, 20)}`);
  assert.deepEqual(await client.take(lines.length), replies);
}

/** Sends a keyed message, which uses every kind of key in Redis: queues, streams, receipts and locks. */
export async function assertServes(deployment) {
  const client = await greeted(deployment);
  await exchange(client, "tell news");
  assert.match(await client.next(), /^completed news /);
  return client;
}

/** Keeps clients exchanging lines. The returned function stops them, and gives the longest wait for a reply. */
export function keepBusy(clients, line?) {
  let isStopping = false;
  let longestMs = 0;
  const done = Promise.all(
    clients.map(async (client) => {
      do {
        longestMs = Math.max(longestMs, await timed(() => exchange(client, line)));
        await sleep(20);
      } while (!isStopping);
    }),
  );
  done.catch(() => {});
  return async () => {
    isStopping = true;
    await done;
    return longestMs;
  };
}

/** How many milliseconds the action took. */
export async function timed(action) {
  const startedAt = performance.now();
  await action();
  return Math.round(performance.now() - startedAt);
}

/** Waits for each client's `onClose`, and returns its reason and the count in its state. */
export async function closesOf(deployment, clients) {
  const find = ({ id }) => deployment.logs.filter(({ closed }) => closed === id);
  await until("every close", () => clients.every((client) => find(client).length > 0), 60_000);
  return clients.flatMap(find).map(({ reason, frames }) => [reason, frames]);
}

/** Stops the gateways, after which Redis must come to hold nothing but its idle keys. */
export async function assertIdle(deployment) {
  await Promise.all(deployment.running("gateway").map((gateway) => gateway.stop()));
  await until("idle keys", async () => (await busyKeys(deployment)).length === 0).catch(() => {});
  assert.deepEqual(await busyKeys(deployment), []);
}

/** A worker on this Redis must exit, saying why. Returns all that it printed. */
export async function assertRefused(t, redis, why) {
  const worker = (await deploy(t, [], { redis })).spawn("worker");
  await until(
    () => `the refusal:\n${worker.output}`,
    () => worker.hasExited,
  );
  assert.equal(await worker.exited, 1);
  assert.match(worker.output, why);
  return worker.output;
}
