import { deserialize } from "node:v8";
import type { ActorStore } from "@halfsync/broker";
import { decodeActorRecord, decodeMail, decodeMembers, RUN_SOURCE } from "@halfsync/wire";
import type { ActorAddress } from "./posting.ts";
import type { ActorInfo } from "./types.ts";

const MESSAGES_SHOWN = 100;
const NAMES_PER_PAGE = 1000;

/** An actor as of its last commit, or undefined if nothing is kept for it. */
export async function inspectActor(
  store: ActorStore,
  { protocol, actor }: ActorAddress,
): Promise<ActorInfo | undefined> {
  const stored = await store.read(protocol, actor, MESSAGES_SHOWN);
  if (stored.record.length + stored.inboxBytes === 0) return undefined;
  const { state, stateVersion, timers, held, mail } = decodeActorRecord(stored.record);
  const members = decodeMembers(stored.members);
  const timesSent = new Map(mail?.offers.map((offer) => [offer.id, offer.timesSent]));
  const retries = [...timers].flatMap(([name, { retry }]) => (retry ? [[`timer:${name}`, retry] as const] : []));
  return {
    protocol,
    name: actor,
    state: state.length > 0 ? deserialize(Buffer.from(state)) : undefined,
    stateVersion,
    connections: members.flatMap(({ connection, isJoining }) => (isJoining ? [] : connection)),
    waiting: members.flatMap(({ connection, isJoining }) => (isJoining ? connection : [])),
    timers: [...timers].map(([name, { dueAt }]) => ({ name, dueAt })).sort((a, b) => a.dueAt - b.dueAt),
    deliveries: stored.deliveries,
    mailbox: stored.messages.map(({ id, blob, expiresAt }) => ({
      id,
      encoded: decodeMail(blob),
      expiresAt,
      timesSent: timesSent.get(id) ?? 0,
    })),
    inboxBytes: stored.inboxBytes,
    retrying: [...held, ...retries].map(([source, { callback, error, attempts, at, waitMs }]) => ({
      source: source.startsWith(RUN_SOURCE) ? source.slice(RUN_SOURCE.length) : source,
      callback,
      error,
      attempts,
      nextAt: at + waitMs,
    })),
  };
}

/** The names of a protocol's stored actors, sorted. */
export async function listActors(store: ActorStore, protocol: string): Promise<string[]> {
  const names = new Set<string>();
  let after: string | undefined;
  do {
    const page = await store.list(protocol, after, NAMES_PER_PAGE);
    for (const name of page.names) names.add(name);
    after = page.next;
  } while (after !== undefined);
  return [...names].sort();
}
