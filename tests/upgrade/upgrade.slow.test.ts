import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { gate } from "../behaviour/suite.ts";
import {
  APP,
  assertAnswered,
  assertIdle,
  assertServes,
  closesOf,
  crowd,
  deploy,
  exchange,
  greeted,
  keepBusy,
  reaches,
} from "../faults/setup.ts";
import { busyKeys } from "../harness/keys.ts";
import { needs } from "../harness/needs.ts";
import { withRedis } from "../harness/redis.ts";
import { until } from "../harness/until.ts";
import { unpackRelease } from "./release.ts";

/** The commits of releases 0.1.0 and 0.2.0. The clone must have its history. */
const FIRST_RELEASE = "b35dab6";
const PREVIOUS_RELEASE = "7a76092";

const OPTIONS = { ...needs("redis-server", "git", "tar"), concurrency: 2 };

/** Each mode's roles that run callbacks. The first runs those of connections. */
const CALLBACK_ROLES = Object.entries({ hsha: ["worker", "completer"], lf: ["lf"] });

const start = (deployment, roles) => Promise.all(roles.map((role) => deployment.add(role)));

async function stopCleanly(processes) {
  for (const status of await Promise.all(processes.map((process) => process.stop()))) assert.equal(status, 0);
}

/** Unpacks a release for the suite that calls this. Returns the function that deploys it beside this checkout. */
function useRelease(commit) {
  let OldDeployment;
  const cleanups = [];
  before(async () => {
    OldDeployment = await unpackRelease({ after: (cleanup) => cleanups.push(cleanup) }, commit);
  });
  after(() => Promise.all(cleanups.map((cleanup) => cleanup())));

  /** Two deployments of one app under one prefix: `old` has these roles running, and `next` none yet. */
  return async (t, roles) => {
    const next = await deploy(t, [], { env: { HALFSYNC_SHUTDOWN_MS: "3000" } });
    const old = new OldDeployment(APP, next.redis, next.env);
    t.after(() => old.stop());
    await start(old, roles);
    return { old, next };
  };
}

describe("the upgrade from the first release, whose level is lower", OPTIONS, () => {
  const deployBoth = useRelease(FIRST_RELEASE);

  for (const role of ["gateway", "lf"]) {
    test(`a new member is ready, but takes no job until the old release's ${role} has stopped`, async (t) => {
      const { old, next } = await deployBoth(t, [role]);
      const [member] = await start(next, ["lf", "gateway"]);
      await until("the warning", () => /taking no job/.test(member.output));
      const client = await next.connect("counter");
      const { findings } = await until("the finding", async () => {
        const { output } = await next.command("status", "--json");
        return output.includes("old-release") && JSON.parse(output);
      });
      const { severity } = findings.find(({ code }) => code === "old-release");
      assert.equal(severity, role === "gateway" ? "critical" : "warning");
      // The new member has not even taken the lock, which would keep an old one from serving.
      assert.equal(await member.metric("halfsync_lf_handovers_total"), 0);

      await stopCleanly(old.processes);
      assert.match(await client.next(), /^\w+-1$/);
      await assertServes(next);
      await reaches(member, "halfsync_lf_handovers_total", 1);
    });
  }

  for (const [mode, roles] of CALLBACK_ROLES) {
    test(`${mode}: the old release's queued frames, leftovers, retries and session records are handled`, async (t) => {
      const { old, next } = await deployBoth(t, ["gateway", "gateway", roles[0]]);
      const [stopped, killed] = old.running("gateway");
      const [withLeftovers, retrying] = await crowd(old, 2, stopped);
      const [queued, silent] = await crowd(old, 2, killed);
      for (const client of [withLeftovers, retrying, queued, silent]) await exchange(client);
      const { path, open } = gate(t);
      retrying.send("ping", `need ${path}`, "ping");
      await reaches(old.workers[0], "halfsync_retries_total", 1);
      await stopCleanly(old.workers);

      queued.send(Array(5).fill("ping"));
      withLeftovers.send("ping");
      await reaches(stopped, "halfsync_queue_waiting_jobs", 3);
      withLeftovers.send(Array(20).fill("ping"));
      await reaches(stopped, "halfsync_frames_received_total", 26);
      await Promise.all([stopCleanly([stopped]), killed.kill()]);
      assert.ok((await busyKeys(next)).some((key) => key.endsWith(":leftovers")));

      open();
      await start(next, ["gateway", ...roles]);
      assert.deepEqual(await closesOf(next, [withLeftovers, retrying, queued, silent]), [
        ["shutdown", 22],
        ["shutdown", 4],
        ["gateway-lost", 6],
        ["gateway-lost", 1],
      ]);
      await assertServes(next);
      await assertIdle(next);
    });

    test(`${mode}: the old release's parked frames are counted, listed, shown, dropped and replayed`, async (t) => {
      const { old, next } = await deployBoth(t, ["gateway", roles[0]]);
      const [kept, unwanted] = await crowd(old, 2);
      for (const client of [kept, unwanted]) client.send("ping", "park", "second", "third");
      await closesOf(old, [kept, unwanted]);
      await stopCleanly(old.processes);
      const idsOf = ({ id }) => [2, 3, 4].map((number) => `${id}.${number}`);

      await start(next, ["gateway", roles[0]]);
      assert.equal(await next.metric("halfsync_parked_frames"), 6);
      const listed = await next.commandJson("parked", "list");
      assert.deepEqual(listed.map(({ id }) => id).sort(), [kept, unwanted].flatMap(idsOf).sort());
      const [{ state, payload }] = await next.commandJson("parked", "show", `${kept.id}.3`);
      assert.deepEqual([state, payload.text], [{ frames: 1 }, "second\r\n"]);
      assert.deepEqual(await next.commandJson("parked", "drop", "--connection", unwanted.id), { dropped: 3 });
      assert.deepEqual(await next.commandJson("parked", "replay", "--all"), { queued: 3, left: 0 });

      const replayed = () => next.logs.flatMap((log) => log.replayed ?? []);
      await until("the replay", () => replayed().length >= 3);
      assert.deepEqual(replayed(), idsOf(kept));
      assert.equal(await next.metric("halfsync_parked_frames"), 0);
      await assertIdle(next);
    });
  }
});

describe("the rolling upgrade from the previous release", OPTIONS, () => {
  const deployBoth = useRelease(PREVIOUS_RELEASE);

  test("large states travel as patches, and sends find their users, whichever release's worker wrote them", async (t) => {
    const { old, next } = await deployBoth(t, ["gateway", "worker"]);
    await next.add("gateway");
    const clients = [await greeted(old), await greeted(next)];
    const listed = () =>
      withRedis(next.redis.url, async (redis) => redis.scard((await redis.keys("*:gateways:listed"))[0]));
    await until("both gateways' listings", async () => (await listed()) === 2);
    for (const client of clients) await exchange(client, "bind meter");
    await next.add("worker");
    for (const client of clients) await exchange(client, "remember 200");
    const stop = keepBusy(clients, "remember");
    await reaches(old.workers[0], "halfsync_frames_handled_total", 20);
    const patched = async () => (await busyKeys(next)).filter((key) => key.endsWith(":patches"));
    await until("a patch at each gateway", async () => (await patched()).length === 2);
    await stopCleanly(old.workers);
    await reaches(next.workers[0], "halfsync_frames_handled_total", 20);
    await stop();

    // A listed gateway gets a send only if the old worker has added its bind to the directory of users.
    await exchange(await greeted(next), "whisper meter");
    for (const client of clients) assert.equal(await client.next(), "for meter");
  });

  for (const [mode, roles] of CALLBACK_ROLES) {
    test(`${mode}: the old release's gateway keeps its connections while the workers are replaced first`, async (t) => {
      const { old, next } = await deployBoth(t, ["gateway", ...roles]);
      const { path, open } = gate(t);
      const clients = await crowd(old, 11);
      const [retrying, ...busy] = clients;
      retrying.send(`need ${path}`, "ping");
      const stops = [keepBusy(busy.slice(0, 5)), keepBusy(busy.slice(5), "stumble")];

      await start(next, roles);
      const untilBusy = async (worker) => {
        for (const metric of ["halfsync_frames_handled_total", "halfsync_retries_total"]) {
          await reaches(worker, metric, (await worker.metric(metric)) + 20);
        }
      };
      await untilBusy(old.workers[0]);
      // Its level is higher, so it leaves every job to the old worker.
      assert.equal(await next.workers[0].metric("halfsync_frames_handled_total"), 0);
      await stopCleanly(old.running(...roles));
      await untilBusy(next.workers[0]);
      // A gateway that reconnects audits its batches, and must find those that the new release has deferred.
      await withRedis(next.redis.url, (redis) => redis.client("KILL", "TYPE", "normal"));
      await reaches(next.workers[0], "halfsync_retries_total", (await next.metric("halfsync_retries_total")) + 20);
      open();
      await assertAnswered(retrying, `need ${path}`, "ping");
      await Promise.all(stops.map((stop) => stop()));
      assert.equal(await old.gateway.metric("halfsync_batches_requeued_total"), 0);

      // Messages, completions and evictions pass between gateways of the two releases.
      await next.add("gateway");
      const newcomer = await greeted(next);
      await exchange(newcomer, "tell news");
      const [, written] = /^completed news written=(.*) failed=$/.exec(await newcomer.next());
      assert.deepEqual(written.split(",").sort(), clients.map(({ id }) => id).sort());
      for (const client of clients) assert.equal(await client.next(), "told");
      await exchange(retrying, "login meter");
      await exchange(newcomer, "login meter");
      assert.deepEqual(await closesOf(next, [retrying]), [["replaced", 3]]);

      await stopCleanly([old.gateway]);
      assert.deepEqual(
        await closesOf(next, busy),
        busy.map(({ frames }) => ["shutdown", frames]),
      );
      await assertIdle(next);
    });
  }
});
