// What the callbacks of the wide scenarios do. halfsync's app and plain Node run this same code.
import { setTimeout as sleep } from "node:timers/promises";

const neverSignalled = new Int32Array(new SharedArrayBuffer(4));

/** Stands for a database call. */
export const awaitDatabase = () => sleep(5);

/** Computes for 1 ms. */
export function burn(): void {
  for (const until = performance.now() + 1; performance.now() < until; );
}

/** Holds the thread for 10 ms without using the processor, as a synchronous driver does. */
export function block(): void {
  Atomics.wait(neverSignalled, 0, 0, 10);
}

/** 10 KiB of state: a connection's last 160 lines. */
export const newHistory = () => Array.from({ length: 160 }, (_, index) => String(index).padEnd(64, "x"));

/** Changes that state. */
export function remember(history: string[], line: string): void {
  history.shift();
  history.push(line);
}

/** Stores syslog messages in one call, and returns a receipt by which the client checks that none went astray. */
export async function writeInBulk(messages: string[]): Promise<string> {
  await awaitDatabase();
  return `${messages.length}|${messages[0]}|${messages.at(-1)}`;
}
