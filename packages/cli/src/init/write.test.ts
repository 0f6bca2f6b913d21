import assert from "node:assert/strict";
import { readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, test } from "node:test";
import { scratchFolder } from "../../../../tests/harness/folders.ts";
import { writeNew } from "./write.ts";

const files = new Map([
  ["app.ts", "new"],
  ["infra/redis.conf", "new"],
  ["README.md", "new"],
]);

let folder;
beforeEach((t) => {
  folder = scratchFolder(t);
});

test("makes the folder and its parents", async () => {
  await writeNew(join(folder, "my apps/first"), files);
  assert.equal(readFileSync(join(folder, "my apps/first/infra/redis.conf"), "utf8"), "new");
});

test("writes beside files that are not in the way", async () => {
  writeFileSync(join(folder, "notes.txt"), "mine");
  await writeNew(folder, files);
  assert.deepEqual(readdirSync(folder), ["README.md", "app.ts", "infra", "notes.txt"]);
});

test("writes nothing when one file is in the way, and names it", async () => {
  writeFileSync(join(folder, "README.md"), "mine");
  await assert.rejects(writeNew(folder, files), { code: "HS_ALREADY_EXISTS", message: /already has README\.md,/ });
  assert.deepEqual(readdirSync(folder), ["README.md"]);
  assert.equal(readFileSync(join(folder, "README.md"), "utf8"), "mine");
});

test("writes nothing when a dangling symbolic link is in the way", async () => {
  symlinkSync("nowhere", join(folder, "README.md"));
  await assert.rejects(writeNew(folder, files), { code: "HS_ALREADY_EXISTS" });
  assert.deepEqual(readdirSync(folder), ["README.md"]);
});

test("writes nothing when a file stands where a folder must be", async () => {
  writeFileSync(join(folder, "infra"), "mine");
  await assert.rejects(writeNew(folder, files), { code: "HS_BAD_SETTING", message: /not a directory/ });
  assert.deepEqual(readdirSync(folder), ["infra"]);
});

test("under a strict umask, only what containers mount is readable by all", async (t) => {
  const before = process.umask(0o027);
  t.after(() => process.umask(before));
  await writeNew(folder, files);
  const modes = ["infra", "infra/redis.conf", "app.ts"].map((name) => statSync(join(folder, name)).mode & 0o777);
  assert.deepEqual(modes, [0o755, 0o644, 0o640]);
});
