import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { gate, range } from "../behaviour/suite.ts";
import { withRedis } from "../harness/redis.ts";
import { until } from "../harness/until.ts";
import { StuckRig } from "./stuck-rig.ts";

const MAXMEMORY = 2 ** 26;

async function start(t, options) {
  const rig = await new StuckRig().start(options);
  t.after(() => rig.stop());
  await withRedis(rig.deployment.redis.url, (redis) => redis.config("SET", "maxmemory", MAXMEMORY));
  return rig;
}

const parkedIn = ({ deployment }) => deployment.commandJson("parked", "list");

for (const [mode, role] of [
  ["hsha", "worker"],
  ["lf", "lf"],
]) {
  describe(`actors do not get stuck, in ${mode} mode`, () => {
    test("a burst of posts that fans out to forty times their share arrives whole", async (t) => {
      const rig = await start(t, { mode, workers: 2 });
      const post = { hops: 2, width: 10, padding: "x".repeat(4000) };
      const posting = range(600).map((at) => rig.outside.to({ actor: `region-${at % 10}` }).post(post));
      await Promise.all(posting);
      const leaves = range(1000).map((at) => `region-${at % 10}/${Math.floor(at / 10) % 10}/${Math.floor(at / 100)}`);
      for (const actor of leaves) {
        // How long the whole burst takes depends on the machine, so only a halt fails.
        let posts = 0;
        const more = async () => {
          const { state } = (await rig.outside.to({ actor }).inspect()) ?? {};
          return state?.posts > posts && state.posts;
        };
        while (posts < 60) posts = await until(`another post at ${actor}`, more, 120_000);
        assert.equal(posts, 60);
      }
      assert.deepEqual(await parkedIn(rig), []);
    });

    test("an actor whose posts to itself multiply is stopped near its own limit, and alone", async (t) => {
      const rig = await start(t, { mode, workers: 2 });
      const [runaway, quiet] = [rig.outside.to({ actor: "runaway" }), await rig.device()];
      await runaway.post({ hops: 1e9, width: 2, isOwn: true, padding: "x".repeat(500) });
      let most = 0;
      await until("its posts to be parked", async () => {
        assert.equal(await quiet.ask("post quiet"), "ok -");
        const { inboxBytes } = await runaway.inspect();
        most = Math.max(most, inboxBytes);
        return inboxBytes === 0;
      });
      assert.ok(most < (2 * MAXMEMORY) / 64, `its inbox held ${most} bytes`);
      const parked = await parkedIn(rig);
      assert.deepEqual(
        [...new Set(parked.map(({ actor, error }) => `${actor} ${error.code}`))],
        ["runaway HS_PARKED_UNHANDLED"],
      );
      await runaway.erase();
    });

    test("the retry of a frame, a post or a timer moves to the worker with the good release", async (t) => {
      const rig = await start(t, { mode });
      const { path, open } = gate(t);
      open();
      const bad = await rig.deployment.add(role, { RELEASE: "bad" });
      const client = await rig.device("moving");
      const attemptsAtBad = (word) => bad.logs.filter(({ tried }) => tried === word).length;
      const kinds = {
        frame: (line) => client.send(line),
        post: (line) => rig.outside.to({ actor: "moving" }).post(line),
        timer: (line) => rig.outside.to({ actor: "moving" }).post(`timer ${line}`),
      };
      for (const [kind, cause] of Object.entries(kinds)) {
        const failures = [];
        for (let round = 0; failures.length < 10; round++) {
          assert.ok(round < 200, `the bad release has had a ${kind} only ${failures.length} times`);
          // Idle workers take jobs in turn, so an even number of jobs in each round could spare one of them for ever.
          if (round % 2 === 1) await rig.outside.to({ actor: "other" }).post("quiet", { wait: true });
          const word = `${path}#${kind}${round}`;
          await cause(`try ${word}`);
          const isHandled = ({ tried, pid }) => tried === word && pid !== bad.pid;
          await until("the good worker", () => rig.deployment.logs.some(isHandled));
          if (attemptsAtBad(word) > 0) failures.push(attemptsAtBad(word));
        }
        // A worker leaves its retry to the others for a quarter of a second, which a starved machine can miss.
        assert.ok(failures.filter((count) => count > 1).length <= 1, `a ${kind} failed ${failures} times`);
      }
    });

    test("after a rollback to an app with no actors, attached connections are answered and closed", async (t) => {
      const rig = await start(t, { mode });
      const [staying, leaving] = [await rig.device("staying"), await rig.device("leaving")];
      await rig.deployment.workers[0].stop();
      await rig.deployment.add(role, { RELEASE: "plain" });
      leaving.destroy();
      assert.equal(await staying.ask("ping"), "ok -");
      assert.equal((await rig.untilClosed(leaving)).reason, "client");

      await rig.deployment.workers[0].stop();
      await rig.deployment.add(role);
      assert.equal(await staying.ask("ping"), "ok staying");
    });

    test("the actors of a protocol that was renamed expire, and can be erased", async (t) => {
      const rig = await start(t, { mode, env: { TTL_MS: "4000" } });
      await rig.outside.to({ actor: "kept" }).deliver("m", { id: "m", ttlMs: Infinity });
      await rig.outside.to({ actor: "expiring" }).post("quiet", { wait: true });
      await rig.deployment.workers[0].stop();
      await rig.deployment.add(role, { RELEASE: "renamed" });
      await until("the expiry", async () => String(await rig.outside.actors()) === "kept");
      const { status, output } = await rig.deployment.command("actors", "erase", "kept", "--protocol", "device");
      assert.deepEqual([status, await rig.outside.actors()], [0, []], output);
    });
  });
}

test("an erasure that cannot finish says what it has removed", async (t) => {
  const rig = await start(t);
  const actor = rig.outside.to({ actor: "partly" });
  await rig.device("partly");
  await actor.post("quiet", { wait: true });
  rig.deployment.gateway.signal("SIGSTOP");
  await assert.rejects(actor.erase({ timeoutMs: 2000 }), {
    code: "HS_NO_ANSWER",
    message: /Already removed: state\. It still has: connections/,
  });
});
