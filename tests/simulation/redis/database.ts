import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { EPOCH_MS } from "../world/globals.ts";
import { running } from "../world/scheduler.ts";
import { bulk, scan, stringsOf } from "./resp.ts";

const WRAPPER = readFileSync(new URL("./wrapper.lua", import.meta.url), "utf8");
const ANY_COMMAND = "return redis.pcall(unpack(ARGV))";

const KEY_BYTES = 64;
/** Sessions can fill Redis, and dumping them each time would take most of a run. */
const MEASURE = `local bytes = 0
for _, key in ipairs(redis.call('KEYS', '*')) do
  bytes = bytes + ${KEY_BYTES} + #key
  if string.find(key, ':sessions$') then
    for _, field in ipairs(redis.call('HKEYS', key)) do bytes = bytes + #field + redis.call('HSTRLEN', key, field) end
  else
    bytes = bytes + #redis.call('DUMP', key)
  end
end
return tostring(bytes)`;
const DUMP = `local items = {}
for _, key in ipairs(redis.call('KEYS', '*')) do
  items[#items + 1] = { key, string.format('%d', math.max(0, redis.call('PEXPIRETIME', key))), redis.call('DUMP', key) }
end
return items`;

/** The name that the real Redis knows each wrapped script by. It keeps them from one seed to the next. */
const wrapped = new Map();

/** The data of a simulated Redis, which lives in the real one, and its clock. */
export class Database {
  /** How far its clock has been set ahead. */
  clockOffsetMs = 0;
  #real;

  constructor(real) {
    this.#real = real;
    this.empty();
  }

  empty() {
    this.#real.call("FLUSHDB");
  }

  /**
   * Runs a script. `encoded` has the `count` words that follow the script in an EVAL. Returns the reply, and the keys that
   * blocked clients may be waiting for.
   */
  runScript(source, count, encoded) {
    const time = EPOCH_MS + Math.floor(running.micros / 1000) + this.clockOffsetMs;
    const head = `*${count + 3}\r\n${bulk("EVALSHA")}${bulk(this.#nameOf(source))}`;
    const both = this.#real.send([Buffer.from(head), encoded, Buffer.from(bulk(`${time}`))]);
    if (both[0] === "-".charCodeAt(0)) throw new Error(`A script failed: ${both}`);
    const woken = [];
    const reply = Buffer.from(both.subarray(scan(both, "*2\r\n".length, woken)));
    return { reply, woken: woken[0].toString().split("\n") };
  }

  /** As `runScript`, for any other command. Its name must be in capitals. */
  runCommand(count, encoded) {
    return this.runScript(ANY_COMMAND, count + 1, Buffer.concat([Buffer.from(bulk("0")), encoded]));
  }

  /** Stands for `used_memory`, which depends on the allocator and on all that the real Redis did before. */
  measure() {
    return Number(stringsOf(this.#real.call("EVAL", MEASURE, 0))[0]);
  }

  /** Returns the function that puts the data back as it is now. */
  snapshot() {
    const items = stringsOf(Buffer.from(this.#real.call("EVAL", DUMP, 0)));
    return () => {
      this.empty();
      for (let at = 0; at < items.length; at += 3) this.#real.call("RESTORE", ...items.slice(at, at + 3), "ABSTTL");
    };
  }

  #nameOf(source) {
    if (!wrapped.has(source)) {
      const lua = WRAPPER.replace("--- @script", () => source.replace(/^#!.*/, ""));
      const reply = this.#real.call("SCRIPT", "LOAD", lua);
      wrapped.set(source, String(stringsOf(reply)[0] ?? assert.fail(String(reply))));
    }
    return wrapped.get(source);
  }
}
