import { createRequire } from "node:module";
import { pino } from "pino";

const require = createRequire(import.meta.url);

export type LogLevel = "debug" | "info" | "warn" | "error";

/** Whatever varies goes in the fields, and no payload or secret goes in at all. */
export type Log = Record<LogLevel, (fields: object, message: string) => void>;

/** Logs to standard output: JSON lines, or for people when that is a terminal. */
export function createLog(role: string, level: LogLevel | "silent"): Log {
  const options = {
    level,
    base: { role, pid: process.pid },
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (label: string) => ({ level: label }) },
  };
  return pino(options, process.stdout.isTTY ? forPeople() : pino.destination({ sync: true }));
}

/** Loaded only here, since a deployed process has no terminal. */
function forPeople() {
  const pretty: typeof import("pino-pretty") = require("pino-pretty");
  return pretty({ sync: true, singleLine: true, ignore: "role,pid", translateTime: "SYS:HH:MM:ss" });
}
