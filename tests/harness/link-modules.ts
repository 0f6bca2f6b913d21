import { globSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { ROOT } from "./folders.ts";

/** Gives a copy of the source a `node_modules` that leads to the copy's own workspaces, and to this checkout's libraries. */
export function linkModules(folder) {
  const link = (name, target) => symlinkSync(target, join(folder, "node_modules", name));
  mkdirSync(join(folder, "node_modules/@halfsync"), { recursive: true });
  for (const manifest of globSync(join(folder, "{packages,services}/*/package.json"))) {
    link(JSON.parse(readFileSync(manifest, "utf8")).name, dirname(manifest));
  }
  for (const name of readdirSync(join(ROOT, "node_modules"))) {
    if (name !== "@halfsync" && name !== ".cache") link(name, join(ROOT, "node_modules", name));
  }
}
