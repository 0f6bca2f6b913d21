import { type Commit, sizeOfCommit } from "@halfsync/broker";
import { taskQueue } from "@halfsync/wire";
import { type Argument, pushList } from "../connection/connection.ts";
import type { Delivery } from "../delivery/commit-throttle.ts";
import { pushRemoteEffects, spellConcerned } from "../delivery/remote-effects.ts";
import { CHECKED_BYTES } from "../usage/memory.ts";

/** The gateways that a commit adds to, and how much. */
export function deliveryOf(commit: Commit): Delivery {
  const { homes, remote, isLarge = false } = commit;
  const audience = spellConcerned(
    remote,
    homes.map(({ gateway }) => gateway),
  );
  const bytes = sizeOfCommit(commit);
  const isChecked = bytes >= CHECKED_BYTES || commit.growth?.some(({ limit }) => limit) === true;
  return { audience, isLarge, bytes, isChecked };
}

/** Appends a commit as `commit.lua` reads it. Each part follows its name, and an empty part is left out. */
export function pushCommit(
  args: Argument[],
  commit: Commit,
  delivery: Delivery,
  payloadBytes: number,
  capacity: number,
): Argument[] {
  const { isLast, homes, batch, progress, remote, answers, parked, deferral, growth = [] } = commit;
  const addList = <T>(name: string, items: T[], each: (item: T) => readonly Argument[]) => {
    if (items.length === 0) return;
    args.push(name);
    pushList(args, items, each);
  };
  args.push(
    Number(isLast),
    homes[0]?.gateway ?? "",
    batch,
    delivery.audience,
    Number(delivery.isLarge),
    delivery.bytes,
  );
  const limits = growth.flatMap(({ share, limit }): Argument[][] =>
    limit === undefined ? [] : [[share, limit.held, limit.ceiling]],
  );
  pushList(args, limits, (limit) => limit);

  if (deferral) {
    const bytes = progress.reduce((sum, [, value]) => sum + value.length, deferral.payload?.length ?? payloadBytes);
    args.push("deferral", Math.ceil(deferral.delayMs), deferral.payload ?? "", bytes);
  }
  if (commit.progressBytes && !isLast) args.push("size", payloadBytes + commit.progressBytes);
  addList("tasks", commit.tasks ?? [], ([protocol, id, payload = ""]) => [taskQueue(protocol), id, payload]);
  addList("progress", progress, (field) => field);
  for (const home of homes) {
    args.push("home", home.gateway);
    addList("records", home.records, (record) => record);
    if (home.stateBytes !== 0) args.push("stateGrowth", home.stateBytes);
    for (const each of home.entries) args.push("entry", each);
  }
  if (commit.actors) args.push("actors", commit.actors.ops, Number(commit.actors.isBacklog));
  if (remote.entry.length + remote.receipts.length > 0 || remote.binds) {
    args.push("remote");
    pushRemoteEffects(args, remote, capacity);
  }
  addList("answers", answers, (answer) => answer);
  addList("parked", parked, ({ connection, sessionDigest, session, events }) =>
    pushList([connection, sessionDigest, session], events, ({ id, summary, payload, count }) => [
      id,
      summary,
      payload,
      count,
    ]),
  );
  return args;
}
