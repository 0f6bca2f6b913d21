import { readFileSync } from "node:fs";
import bullmq from "bullmq/dist/cjs/scripts/index.js";
import { COMPLETION_QUEUE } from "../wire/ids.ts";

/**
 * Each script in `lua/`, and whether it may run when Redis is full.
 * All that empties the queues may, or a full Redis would never drain.
 */
const SCRIPTS = {
  announce: true,
  audit: true,
  backlog: true,
  bury: true,
  claim: false,
  commit: true,
  enqueue: false,
  forget: true,
  "hand-back": true,
  heartbeat: true,
  leave: true,
  "lock-acquire": true,
  "lock-release": true,
  "lock-renew": true,
  patrol: true,
  "post-control": true,
  "post-mail": false,
  renew: true,
  report: true,
  status: true,
  store: false,
  take: true,
  unclaim: true,
  unpark: true,
};

export type ScriptName = keyof typeof SCRIPTS;

const read = (name: string) => readFileSync(new URL(`./lua/${name}.lua`, import.meta.url), "utf8");

/**
 * `--- @include name` stands for `include-name.lua`, and `--- @bullmq name` for one of BullMQ's own scripts, as a
 * function. Calling those from ours makes a queue operation and its bookkeeping one atomic step and one round trip.
 * Their arguments are not a public interface, so BullMQ's version is pinned, and `bullmq.test.ts` guards an upgrade.
 */
function expand(source: string): string {
  return source.replace(/^--- @(include|bullmq) (\w+)$/gm, (_, kind: string, name: string) =>
    kind === "include"
      ? expand(read(`include-${name}`))
      : `local function ${name}(KEYS, ARGV)\nlocal redis = withoutEvents\n${bullmq[name as keyof typeof bullmq].content}\nend`,
  );
}

/** Every script's name and its whole source. */
export const SOURCES = Object.entries(SCRIPTS).map(([name, runsWhenFull]) => {
  const header = `#!lua${runsWhenFull ? " flags=allow-oom" : ""}\nlocal COMPLETION_QUEUE = '${COMPLETION_QUEUE}'`;
  return [name, [header, read("prelude"), expand(read(name))].join("\n")] as const;
});
