import { hash } from "node:crypto";
import { readFileSync } from "node:fs";
import { ACTOR_PART } from "@halfsync/broker";
import {
  actorQueue,
  COMPLETION_QUEUE,
  ENTRY_HEAD_BYTES,
  HISTORY_GROUP_BYTES,
  HISTORY_MESSAGE_BYTES,
  HISTORY_PAGE,
  HISTORY_SURPLUS,
  ITEM_BYTES,
  LEVEL,
  LOAD_LIMITS,
  MAIL_BYTES,
  MAILBOX_SOURCE,
  PATCH_MARK,
  RUN_SOURCE,
} from "@halfsync/wire";
import { JOB_LEASE_MS } from "@halfsync/wire/limits";
import bullmq from "bullmq/dist/cjs/scripts/index.js";
import { luaUrl } from "../lua-url.ts";

/**
 * Every script, as FOLDER/NAME for `FOLDER/lua/NAME.lua`, with its flag. One that empties the queues must run when Redis is
 * full, or that would never drain. What an operator reads must declare no writes, so that it runs while Redis refuses them.
 */
const SCRIPTS = {
  "actors/list": "no-writes",
  "actors/read": "no-writes",
  "actors/wake": "allow-oom",
  "delivery/acknowledge": "allow-oom",
  "delivery/obstacle": "allow-oom",
  "delivery/post-control": "allow-oom",
  "delivery/post-messages": "",
  "delivery/release-tokens": "allow-oom",
  "delivery/report": "allow-oom",
  "history/locate": "allow-oom",
  "history/read": "allow-oom",
  "tasks/signal": "allow-oom",
  "lock/acquire": "allow-oom",
  "lock/release": "allow-oom",
  "lock/renew": "allow-oom",
  "parked/split": "allow-oom",
  "parked/unpark": "allow-oom",
  "queue/annotate": "allow-oom",
  "queue/commit": "allow-oom",
  "queue/enqueue": "",
  "queue/hand-back": "allow-oom",
  "queue/renew": "allow-oom",
  "queue/suspect": "allow-oom",
  "queue/take": "allow-oom",
  "recovery/audit": "allow-oom",
  "recovery/enqueue-final-runs": "allow-oom",
  "recovery/heartbeat": "allow-oom",
  "recovery/leave": "allow-oom",
  "recovery/recover-expired": "allow-oom",
  "recovery/remove-gateway": "allow-oom",
  "recovery/restore": "",
  "recovery/sizes": "allow-oom",
  "recovery/store-leftovers": "allow-oom",
  "status/announce": "allow-oom",
  "status/members": "no-writes",
  "status/read": "no-writes",
  "users/forget": "allow-oom",
  "users/update": "allow-oom",
  "usage/read": "no-writes",
};

export type ScriptName = keyof typeof SCRIPTS;

/** A script's whole source, and the name that Redis knows it by. */
export interface Script {
  lua: string;
  sha: string;
}

/** What Lua shares with TypeScript. Each name in a script is replaced by its value. */
const CONSTANTS: Record<string, string | number> = {
  COMPLETION_QUEUE,
  ACTOR_QUEUE: actorQueue(""),
  LEVEL,
  JOB_LEASE_MS,
  PATCH_MARK,
  ENTRY_HEAD_BYTES,
  HISTORY_GROUP_BYTES,
  HISTORY_MESSAGE_BYTES,
  HISTORY_SURPLUS_MS: HISTORY_SURPLUS.ms,
  HISTORY_SURPLUS_MESSAGES: HISTORY_SURPLUS.messages,
  HISTORY_PAGE_MESSAGES: HISTORY_PAGE.messages,
  HISTORY_PAGE_BYTES: HISTORY_PAGE.bytes,
  MOST_FULL_ACTORS: Math.ceil(1 / ACTOR_PART),
  ITEM_BYTES,
  MAIL_BYTES,
  MAILBOX_SOURCE,
  RUN_SOURCE,
  ACTORS_PER_JOB: LOAD_LIMITS.actorsPerJob,
  BYTES_PER_JOB: LOAD_LIMITS.jobBytes,
  ITEMS_PER_ACTOR: LOAD_LIMITS.itemsPerActor,
  EVENTS_PER_SOURCE: LOAD_LIMITS.eventsPerSource,
  EVENTS_PER_ACTOR: LOAD_LIMITS.eventsPerActor,
  MAIL_BYTES_PER_TURN: LOAD_LIMITS.mailBytes,
  EXPIRED_PER_TURN: LOAD_LIMITS.expiredIds,
};

const read = (name: string) => readFileSync(luaUrl(name), "utf8");

/**
 * `--- @include FOLDER/NAME` stands for `FOLDER/lua/include-NAME.lua`, the first time that a script meets it.
 * Lua builds every function of a script anew at each call. So what is seldom needed is included, indented, in the block
 * that needs it, and is known there alone.
 * `--- @bullmq NAME` stands for one of BullMQ's own scripts, as a function.
 */
function expand(source: string, included = new Set<string>()): string {
  return source.replace(/^( *)--- @(include|bullmq) (\S+)$/gm, (_, indent: string, kind: string, name: string) => {
    if (included.has(name)) return "";
    const known = (indent ? new Set(included) : included).add(name);
    if (kind === "include") return expand(read(name.replace("/", "/include-")), known);
    const { content } = bullmq[name as keyof typeof bullmq];
    return `local function ${name}(KEYS, ARGV)\nlocal redis = withoutEvents\n${content}\nend`;
  });
}

function assemble(name: string, flag: string): Script {
  const parts = [`#!lua${flag && ` flags=${flag}`}`, read("connection/prelude"), expand(read(name))];
  const lua = parts.join("\n").replace(/\b[A-Z_]+\b/g, (word) => JSON.stringify(CONSTANTS[word]) ?? word);
  return { lua, sha: hash("sha1", lua) };
}

export const SOURCES = new Map(Object.entries(SCRIPTS).map(([name, flag]) => [name, assemble(name, flag)]));
