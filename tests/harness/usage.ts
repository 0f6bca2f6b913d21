// What other processes use, from Linux's /proc.
import { readFileSync } from "node:fs";

/** Process ids, by name. */
export type Processes = Record<string, number>;

const MICROSECONDS_PER_TICK = 10_000;

/** User and system time, of every thread and of children that have ended, such as Redis's rewrites. */
export function cpuMicroseconds(pid: number): number {
  const stat = readFileSync(`/proc/${pid}/stat`, "latin1");
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  return fields.slice(11, 15).reduce((sum, ticks) => sum + Number(ticks), 0) * MICROSECONDS_PER_TICK;
}

/** Resident memory. */
export function residentBytes(pid: number): number {
  return Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "latin1"))?.[1]) * 1024;
}

/** Calls `read` for each process now. The returned function gives each one's growth since then, divided by `units`. */
export function usedSince(processes: Processes, read: (pid: number) => number) {
  const before = Object.entries(processes).map(([name, pid]) => ({ name, pid, used: read(pid) }));
  return (units: number): Record<string, number> =>
    Object.fromEntries(before.map(({ name, pid, used }) => [name, (read(pid) - used) / units]));
}
