import assert from "node:assert/strict";
import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { LineClient } from "../../../../tests/harness/client.ts";
import { scratchFolder } from "../../../../tests/harness/folders.ts";
import { Halfsync } from "../../../../tests/harness/role.ts";

const appWith = ({ codec = "lines()", port = 0, onStart = "" } = {}) => `
  import { defineApp, lines, syslog } from "halfsync";
  import { word } from "./lib/word.ts";
  import { mark } from "./mark.mjs";
  const onFrame = (conn) => conn.send(word + mark + ++conn.state.count);
  const p = { listen: [{ port: ${port} }], codec: ${codec}, state: () => ({ count: 0 }), onFrame };
  export default defineApp({ protocols: { p }, onStart() { ${onStart} } });`;

test("--watch reloads callbacks under an open connection, and outlives broken code", async (t) => {
  const folder = scratchFolder(t, {
    "app.ts": appWith(),
    "lib/word.ts": 'export const word: string = "one";',
    "mark.mjs": 'export const mark = "!";',
  });
  const server = new Halfsync(["start", "--watch", join(folder, "app.ts")]);
  t.after(() => server.kill());
  await server.ready();
  const client = await LineClient.connect(server.port("p"));
  t.after(() => client.destroy());

  /** Saves as most editors do, by rename, and returns the log line that follows. */
  function save(name, text, expected) {
    const seen = server.logs.length;
    writeFileSync(join(folder, `${name}~`), text);
    renameSync(join(folder, `${name}~`), join(folder, name));
    return server.until(`it logs ${expected}`, () => server.logs.slice(seen).find(({ msg }) => expected.test(msg)));
  }

  assert.equal(await client.ask(""), "one!1");
  await save("lib/word.ts", 'export const word = "two";', /^reloaded/);
  assert.equal(await client.ask(""), "two!2");
  await save("mark.mjs", 'export const mark = "?";', /^reloaded/);
  assert.equal(await client.ask(""), "two?3");

  const missing = await save("lib/word.ts", 'export { word } from "./new.ts";', /^cannot reload/);
  assert.match(missing.error, /new\.ts/);
  const broken = await save("lib/new.ts", "export const word = ;", /^cannot reload/);
  assert.match(broken.error, /Failed to parse .*new\.ts/s);
  assert.equal(await client.ask(""), "two?4");
  await save("lib/new.ts", 'export const word = "three";', /^reloaded/);

  const failed = await save("app.ts", appWith({ onStart: 'throw new Error("no database")' }), /^cannot reload/);
  assert.match(failed.error, /onStart failed: no database/);
  assert.equal(await client.ask(""), "three?5");
  assert.ok(!server.logs.some(({ msg }) => /^restart/.test(msg)));

  const { changed } = await save("app.ts", appWith({ codec: "syslog()", port: 1 }), /^restart/);
  assert.deepEqual(changed, ["p.addresses", "p.framing"]);
  client.destroy();
  assert.equal(await server.stop(), 0);
});
