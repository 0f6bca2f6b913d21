import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Stack } from "../compose/stack.ts";
import { freePort } from "../harness/child.ts";
import { ROOT, scratchFolder } from "../harness/folders.ts";
import { needs } from "../harness/needs.ts";
import { freshClone, gitInstallArguments, install, run, serve } from "./user.ts";

test("halfsync init, installed from a git URL", needs("git"), async (t) => {
  const folder = scratchFolder(t, { "package.json": "{}" });
  await install(folder, ...gitInstallArguments(await freshClone(t)));

  // The project is elsewhere, so that it cannot use the packages of the halfsync that wrote it.
  const project = join(scratchFolder(t), "my app");
  const init = () => run(folder, "sh", "-c", 'umask 027 && npx halfsync init "$0"', project);
  await init();
  await install(project);

  const app = join(project, "app.ts");
  const original = readFileSync(app, "utf8");
  const editApp = (from, to) => writeFileSync(app, original.replace(from, to));

  await t.test("writes a project whose tests pass", async () => {
    assert.match(await run(project, "npm", "test"), /pass [1-9]/);
  });

  await t.test("copies this repository's Kubernetes manifests", () =>
    run(project, "git", "diff", "--no-index", "infra/kubernetes", join(ROOT, "infra/kubernetes")),
  );

  await t.test("writes a project whose npm start serves the app", async (t) => {
    const port = await freePort();
    editApp("4000", port);
    const client = await serve(t, project, port, "npm", "start");
    assert.deepEqual([await client.next(), await client.ask("hello")], ["Welcome", "1: hello"]);
  });

  await t.test("overwrites nothing when run again", async () => {
    writeFileSync(app, "mine");
    await assert.rejects(init(), { code: 1, stderr: /already has .*app\.ts.*HS_ALREADY_EXISTS/ });
    assert.equal(readFileSync(app, "utf8"), "mine");
  });

  await t.test(
    "runs in Docker, where one connection outlives a deploy and a change of mode",
    needs("docker"),
    async (t) => {
      writeFileSync(app, original);
      const stack = new Stack(t, project, [4000]);
      await stack.build();
      await assert.rejects(stack.run("npm", "run", "deploy"), { stderr: /No worker, completer or lf .* is running/ });
      await stack.up("--scale", "worker=2");
      const client = await stack.connect(4000);
      t.after(() => client.destroy());
      assert.deepEqual([await client.next(), await client.ask("hello")], ["Welcome", "1: hello"]);

      editApp("line}`", "line.toUpperCase()}`");
      assert.match(await stack.run("npm", "run", "deploy"), /Deployed 1 x completer, 2 x worker\.\nThe gateway kept/);
      assert.equal(await client.ask("deployed"), "2: DEPLOYED");

      await stack.compose("stop", "worker", "completer");
      await stack.up("--no-deps", "lf");
      assert.equal(await client.ask("leader"), "3: LEADER");

      editApp("lines()", "unknown()");
      await assert.rejects(stack.run("npm", "run", "deploy"), {
        stderr: /The app does not load\. Nothing was replaced/,
      });
      assert.equal(await client.ask("still"), "4: STILL");

      editApp("codec:", "maxFrameBytes: 100, codec:");
      assert.match(
        await stack.run("npm", "run", "deploy"),
        /Deployed 1 x lf\.\n.*needs replacing.*: echo\.maxFrameBytes\./,
      );
      assert.equal(await client.ask("kept"), "5: kept");
    },
  );
});
