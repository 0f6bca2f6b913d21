import { readFileSync } from "node:fs";
import bullmq from "bullmq/dist/cjs/scripts/index.js";
import { luaUrl } from "../lua-url.ts";

export type Constants = Record<string, string | number>;

const REQUIRE = /\brequire[ (]'([\w/-]+)'/g;

const read = (name: string) => readFileSync(luaUrl(name), "utf8");

/** `bullmq/NAME` is one of BullMQ's own scripts, as a function. */
function readModule(name: string): string {
  const [folder, file] = name.split("/");
  if (folder !== "bullmq") return read(`${folder}/modules/${file}`);
  return `return function(redis, KEYS, ARGV)\n${bullmq[file as keyof typeof bullmq].content}\nend`;
}

/** The sources of all the modules that this one may come to require, by name. */
function modulesOf(source: string, found = new Map<string, string>()): Map<string, string> {
  for (const [, name = ""] of source.matchAll(REQUIRE)) {
    if (found.has(name)) continue;
    const module = readModule(name);
    modulesOf(module, found.set(name, module));
  }
  return found;
}

/** A local is set at each call, so a file gets only the constants that it mentions. */
function withConstants(source: string, constants: Constants): string {
  const mentioned = Object.entries(constants).filter(([name]) => source.includes(name));
  return [...mentioned.map(([name, value]) => `local ${name} = ${JSON.stringify(value)}`), source].join("\n");
}

/**
 * Joins the prelude, the modules, the reading of `args` and the script's own file. No file's text is changed. Each module
 * is a block of its own, which sees the prelude and nothing of the script or of another module.
 */
export function bundle(script: string, readArguments: string, constants: Constants): string {
  const source = read(script);
  const modules = [...modulesOf(source)].map(
    ([name, module]) => `if moduleName == '${name}' then\n${withConstants(module, constants)}\nend`,
  );
  return [
    read("connection/prelude"),
    "function buildModule(moduleName)",
    ...modules,
    "end",
    "local args",
    readArguments,
    withConstants(source, constants),
  ].join("\n");
}
