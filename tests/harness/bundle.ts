// Bundles the `halfsync` command with its libraries, and prints the bundle's path. Tests start hundreds of processes, and
// from source each would spend half of its start on finding and loading a thousand files.
import { hash } from "node:crypto";
import {
  existsSync,
  globSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { Rolldown } from "tsdown";
import { ROOT, temporaryFolder } from "./folders.ts";

const BUNDLES = join(ROOT, "node_modules/.cache/halfsync");
const KEEP_MS = 86_400_000;

const build = await Rolldown.rolldown({
  cwd: ROOT,
  input: ["packages/cli/src/main.ts", "packages/cli/src/callback-thread.ts"],
  platform: "node",
  // These find files of their own as they run.
  external: ["jiti", "@oxc-node/core"],
});
const { output } = await build.generate();
await build.close();

/** The files that the source reads relative to `import.meta.url`, under the names that they have beside a bundle. */
const beside = (pattern: string, nameOf: (path: string) => string) =>
  globSync(pattern, { cwd: ROOT }).map((path) => [nameOf(path), readFileSync(join(ROOT, path), "utf8")]);

const imports = { "#callback-thread": "./callback-thread.js", "#demo": "@halfsync/demo" };
const files = [
  ...output.map(({ fileName, code }) => [fileName, code]),
  ...beside("packages/broker-redis/src/*/lua/**/*.lua", (path) => path.replace("packages/broker-redis/src/", "")),
  ...beside("{packages,services}/*/src/**/assets/*", (path) => `assets/${basename(path)}`),
  ["package.json", JSON.stringify({ type: "module", imports })],
];

// A folder is named after its contents and never changes, so a run is not disturbed by an edit and a second run.
const folder = join(BUNDLES, hash("sha1", JSON.stringify(files)).slice(0, 12));
mkdirSync(BUNDLES, { recursive: true });
for (const old of globSync("*", { cwd: BUNDLES }).map((name) => join(BUNDLES, name))) {
  if (old !== folder && Date.now() - statSync(old).mtimeMs > KEEP_MS) rmSync(old, { recursive: true, force: true });
}
if (!existsSync(folder)) {
  const { path: draft } = temporaryFolder("bundle", BUNDLES);
  for (const [name, contents] of files) {
    mkdirSync(dirname(join(draft, name)), { recursive: true });
    writeFileSync(join(draft, name), contents);
  }
  try {
    renameSync(draft, folder);
  } catch (error) {
    if (!existsSync(folder)) throw error;
  }
}
utimesSync(folder, new Date(), new Date());
console.log(join(folder, "main.js"));
