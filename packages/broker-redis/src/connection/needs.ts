import { readFileSync } from "node:fs";
import { toError } from "@halfsync/errors";
import { luaUrl } from "../lua-url.ts";
import type { RedisConnection } from "./connection.ts";
import { isDenial } from "./info.ts";
import { SOURCES } from "./scripts.ts";

const TRY_NEEDS = readFileSync(luaUrl("connection/try-needs"), "utf8");

/** Read from the scripts themselves, so that the list cannot fall behind them. */
const CALLED_IN_SCRIPTS = new Set(
  SOURCES.values().flatMap(({ lua }) =>
    [...lua.matchAll(/call\(["'](\w+)/g)].map(([, name = ""]) => name.toUpperCase()),
  ),
);

/** What is sent outside scripts only, with arguments that come to nothing once Redis has checked the user's rights. */
const sentDirectly = (key: string) => ({
  EVALSHA: ["none", 1, key],
  BLPOP: [key, -1],
  BZPOPMIN: [key, -1],
  XDEL: [key, "none"],
  XREAD: ["STREAMS", key, "none"],
});

/** Tries each command and Lua library that halfsync needs, and returns those that Redis lacks or denies. */
export async function missingNeeds(connection: RedisConnection): Promise<string[]> {
  const { client } = connection;
  const direct = Object.entries(sentDirectly(connection.key("preflight"))).map(([command, args]) =>
    client.call(command, args).then(
      () => [],
      (error) => (isDenial(toError(error)) ? [command] : []),
    ),
  );
  const inScripts = client.eval(TRY_NEEDS, 1, connection.key(), ...CALLED_IN_SCRIPTS) as Promise<string[]>;
  return (await Promise.all([inScripts, ...direct])).flat().sort();
}
