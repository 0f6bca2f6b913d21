// Users read and edit both Compose files, so each stays a plain file. This test keeps them from drifting apart.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { ROOT } from "../harness/folders.ts";

const PUBLISH = `      - \${HALFSYNC_PUBLISH:-127.0.0.1}`;

/** Every way in which a new project's file differs from the demo's. */
const DIFFERENCES = [
  ["# The demo app.\n#\n", ""],
  ["the demo's ports", "the app's ports"],
  ["build: { context: ., dockerfile: infra/Dockerfile }", "build: ."],
  [
    /^ {2}environment:$/m,
    "  env_file: [{ path: .env, required: false }] # the app's own variables, such as DATABASE_URL\n$&",
  ],
  [/(command: halfsync \w+) demo/g, "$1 app.ts"],
  [/(^ +- \$\{HALFSYNC_PUBLISH.*\n)+/m, `${PUBLISH}:4000:4000 # one line for each port that app.ts listens on\n`],
];

const read = (folder) => readFileSync(join(ROOT, folder, "docker-compose.yml"), "utf8");

test("a new project's Compose file is the demo's, but for its app, image and ports", () => {
  const expected = DIFFERENCES.reduce((text, [demo, project]) => text.replace(demo, project), read("."));
  assert.equal(read("packages/cli/src/init/template"), expected);
});

test("the Redis of both flushes each write before it answers", () => {
  const settings = readFileSync(join(ROOT, "infra/redis/redis.conf"), "utf8");
  assert.match(settings, /^appendonly yes\nappendfsync always$/m);
});
