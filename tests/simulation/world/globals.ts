// Replaces each of Node's ways to time, chance and the network, for as long as a simulation runs. The product has no
// branch for the simulation, and keeps some of these functions as it loads, so this must be imported before it.
import asyncHooks from "node:async_hooks";
import crypto from "node:crypto";
import { syncBuiltinESMExports } from "node:module";
import net from "node:net";
import os from "node:os";
import timerPromises from "node:timers/promises";
import { running } from "./scheduler.ts";
import { SimulatedSocket } from "./socket.ts";
import { sleep, TIMERS } from "./timers.ts";

/** When every simulation begins, in milliseconds since 1970. */
export const EPOCH_MS = Date.UTC(2030, 0, 1);

function replace(owner, name, simulated) {
  const real = owner[name].bind(owner);
  owner[name] = (...args) => (running ? simulated(...args) : real(...args));
}

for (const [name, simulated] of Object.entries(TIMERS)) replace(globalThis, name, simulated);
replace(timerPromises, "setTimeout", sleep);
replace(AbortSignal, "timeout", (ms) => {
  const controller = new AbortController();
  TIMERS.setTimeout(() => controller.abort(), ms);
  return controller.signal;
});

replace(Date, "now", () => EPOCH_MS + Math.floor(running.micros / 1000));
replace(performance, "now", () => (running.read() - running.loop.startedAt) / 1000);
replace(performance, "eventLoopUtilization", () => ({ active: running.busyMicros / 1000 }));
replace(process.hrtime, "bigint", () => BigInt(running.micros) * 1000n);

replace(Math, "random", () => running.random.fraction());
replace(crypto, "randomBytes", (size) =>
  Buffer.from(Array.from({ length: size }, () => running.random.between(0, 255))),
);

for (const name of ["connect", "createConnection"]) replace(net, name, (options) => new SimulatedSocket(options));
replace(os, "hostname", () => running.loop.name);
const { pid } = process;
Object.defineProperty(process, "pid", { get: () => (running ? 1 : pid) });

// A callback thread blocks so while its supervisor records a suspect. Here the supervisor could not run meanwhile.
replace(Atomics, "wait", () => "ok");
// A hook is for a whole thread, so it must end with the loop that stands for one.
const { createHook } = asyncHooks;
replace(asyncHooks, "createHook", (callbacks) => {
  const hook = createHook(callbacks);
  running.loop.onEnd.add(() => hook.disable());
  return hook;
});

// A parked frame is stored with its error's stack, whose paths and lines would make a run depend on the checkout.
replace(Error, "prepareStackTrace", (error) => String(error));

syncBuiltinESMExports();

process.on("uncaughtException", (error) => {
  if (running) return running.fail(error);
  console.error(error);
  process.exit(1);
});
