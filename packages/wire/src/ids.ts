import { randomBytes } from "node:crypto";
import { FORMAT } from "./bytes.ts";

/** 64 random bits, in letters and digits: the name of a gateway, a client or the holder of a lease. */
export function randomId(): string {
  return randomBytes(8).readBigUInt64BE().toString(36).padStart(13, "0");
}

/** A gateway's id is never used again, so neither is this. */
export function connectionId(gateway: string, number: number): string {
  return `${gateway}-${number}`;
}

/** The parts of a connection's id. Text that is no such id gives a gateway that does not exist. */
export function parseConnectionId(id: string): { gateway: string; number: number } {
  const [, gateway = "", number] = /^([0-9a-z]+)-([1-9]\d*)$/.exec(id) ?? [];
  return { gateway, number: Number(number) };
}

/** Each format and protocol has a queue of its own, so a worker never takes what it cannot run. */
export function inputQueue(protocol: string): string {
  return `input-v${FORMAT}-${protocol}`;
}

export const isInputQueue = (queue: string): boolean => queue.startsWith("input-");

/** The jobs that name a protocol's actors. A worker whose app has no actors never polls it. */
export function actorQueue(protocol: string): string {
  return `actors-v${FORMAT}-${protocol}`;
}

export const isActorQueue = (queue: string): boolean => queue.startsWith("actors-");

/** The jobs that are a protocol's tasks, one each. */
export function taskQueue(protocol: string): string {
  return `tasks-v${FORMAT}-${protocol}`;
}

export const isTaskQueue = (queue: string): boolean => queue.startsWith("tasks-");

/** Names an actor across protocols, whose names hold no `@`. */
export function actorId(protocol: string, name: string): string {
  return `${protocol}@${name}`;
}

export const COMPLETION_QUEUE = `completions-v${FORMAT}`;

/** The protocol whose batches, actors or tasks a queue holds, in whichever format. Undefined for a completion queue. */
export function protocolOfQueue(queue: string): string | undefined {
  return /^(?:input|actors|tasks)-v\d+-(.*)$/.exec(queue)?.[1];
}
