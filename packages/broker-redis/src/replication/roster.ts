import { readFileSync } from "node:fs";
import type { Argument } from "../connection/command.ts";
import { luaUrl } from "../lua-url.ts";
import { ROSTER_LIFE_MS, type Roster } from "./replicas.ts";

const STORE = readFileSync(luaUrl("replication/store-roster"), "utf8");

/** As much of a connection as it takes to send commands. */
export interface Sender {
  key(name: string): string;
  send<Reply>(name: string, args: Argument[]): Promise<Reply>;
}

export const rosterKey = (redis: Sender) => redis.key("replicas");

export async function readRoster(redis: Sender): Promise<Roster | undefined> {
  const stored = await redis.send<Buffer | null>("get", [rosterKey(redis)]);
  return stored ? JSON.parse(String(stored)) : undefined;
}

/** The last writer wins. Whatever that leaves wrong, the next look at the replicas puts right. */
export async function storeRoster(redis: Sender, roster: Roster): Promise<void> {
  await redis.send("eval", [STORE, 1, rosterKey(redis), JSON.stringify(roster), ROSTER_LIFE_MS]);
}

/** Says whether there was a roster, and so whether this was a write. A full Redis takes it too. */
export async function renewRoster(redis: Sender): Promise<boolean> {
  return (await redis.send<number>("pexpire", [rosterKey(redis), ROSTER_LIFE_MS])) === 1;
}
