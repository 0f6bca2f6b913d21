import assert from "node:assert/strict";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import manifest from "../../package.json" with { type: "json" };
import { freePort } from "../harness/child.ts";
import { scratchFolder } from "../harness/folders.ts";
import { needs } from "../harness/needs.ts";
import { RedisServer } from "../harness/redis.ts";
import { freshClone, install, run, serve } from "./user.ts";

const appOn = (port) => `
import { defineApp, defineProtocol, lines } from "halfsync";

const shout = defineProtocol({
  listen: [{ port: ${port} }],
  codec: lines(),
  state: () => ({ count: 0 }),
  onFrame(conn, line) {
    const count: number = ++conn.state.count;
    conn.send(count + " " + line.toUpperCase());
  },
});

export default defineApp({ protocols: { shout } });
`;

const WRONGLY_TYPED = `
import { defineProtocol, lines } from "halfsync";
import { startApp } from "halfsync/testing";

defineProtocol({ codec: lines(), onFrame: (conn) => conn.send(7) });
startApp(7);
`;

test("the tarball from npm pack in a fresh clone, installed in an empty folder", needs("git"), async (t) => {
  const clone = await freshClone(t);
  await run(clone, "npm", "pack");
  const tools = ["typescript", "@types/node"].map((name) => [name, manifest.devDependencies[name]]);
  const folder = scratchFolder(t, { "package.json": JSON.stringify({ devDependencies: Object.fromEntries(tools) }) });
  await install(folder, join(clone, `halfsync-${manifest.version}.tgz`));

  const write = (name, text) => writeFileSync(join(folder, name), text);
  const typeCheck = (file) => run(folder, "npx", "tsc", "--noEmit", "--module", "nodenext", "--types", "node", file);
  const assertServes = async (t, ...prefix) => {
    const port = await freePort();
    write("app.ts", appOn(port));
    const client = await serve(t, folder, port, ...prefix, "npx", "halfsync", "start", "app.ts");
    assert.deepEqual([await client.ask("one"), await client.ask("two")], ["1 ONE", "2 TWO"]);
  };

  await t.test("holds the build and nothing of the workspace", () => {
    const installed = readdirSync(join(folder, "node_modules/halfsync")).filter((name) => !name.endsWith(".md"));
    assert.deepEqual(installed, ["LICENSE", "dist", "package.json"]);
  });

  await t.test("gives the command", async () => {
    assert.equal(await run(folder, "npx", "halfsync", "--version"), manifest.version);
  });

  await t.test("gives both imports, to import and to require", async () => {
    for (const load of ["await import", "require"]) {
      const script = `console.log(typeof (${load}("halfsync")).defineApp, typeof (${load}("halfsync/testing")).startApp)`;
      assert.equal(await run(folder, "node", "--eval", script), "function function");
    }
  });

  for (const type of ["commonjs", "module"]) {
    await t.test(`runs and type-checks an app.ts under "type": "${type}"`, async (t) => {
      write("package.json", JSON.stringify({ ...JSON.parse(readFileSync(join(folder, "package.json"))), type }));
      await assertServes(t);
      assert.equal(await typeCheck("app.ts"), "");
    });
  }

  await t.test("has declarations that refuse a wrong type", async () => {
    write("wrong.ts", WRONGLY_TYPED);
    await assert.rejects(
      typeCheck("wrong.ts"),
      /wrong\.ts\(5,\d+\): error TS2345[\s\S]*wrong\.ts\(6,\d+\): error TS2345/,
    );
  });

  await t.test("runs on Redis, with the Lua scripts that it ships", async (t) => {
    const redis = await RedisServer.start();
    // Hooks run in the order that they are added, so Redis outlives the server that uses it.
    await assertServes(t, "env", `REDIS_URL=${redis.url}`).finally(() => t.after(() => redis.stop()));
  });
});
