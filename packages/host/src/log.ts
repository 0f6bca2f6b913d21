import { pino } from "pino";
import pretty from "pino-pretty";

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
  const output = process.stdout.isTTY
    ? pretty({ sync: true, singleLine: true, ignore: "role,pid", translateTime: "SYS:HH:MM:ss" })
    : pino.destination({ sync: true });
  return pino(options, output);
}
