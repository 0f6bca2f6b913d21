import { ANY_PROTOCOL, checkName, mergeDelivered, readCompletion } from "@halfsync/broker";
import { HalfsyncError } from "@halfsync/errors";
import { LONGEST_TIMER_MS, within } from "@halfsync/host/clock";
import type { Copy } from "./addressing.ts";
import type { Exchange, Expected } from "./exchange.ts";
import type { Letter } from "./outbox.ts";
import type { Outcome } from "./types.ts";

export interface AnySendOptions {
  key?: string | undefined;
  wait?: boolean | undefined;
  timeoutMs?: number | undefined;
}

export function checkTimeout(ms: unknown = 30_000): number {
  if (typeof ms === "number" && ms >= 1 && ms <= LONGEST_TIMER_MS) return Math.ceil(ms);
  throw new HalfsyncError("HS_BAD_ARGUMENT", `timeoutMs is a number from 1 to ${LONGEST_TIMER_MS}, not ${String(ms)}.`);
}

export async function send(exchange: Exchange, copies: Copy[], options: AnySendOptions): Promise<Outcome | undefined> {
  const key = options.key === undefined ? undefined : checkName("key", options.key);
  const timeoutMs = checkTimeout(options.timeoutMs);
  let expected: Expected[] = [];
  const write = (chosen: Copy[]): Letter => {
    if (options.wait) expected = chosen.map(({ to }) => exchange.expect(to, key));
    const unawaited = key === undefined || options.wait ? [] : chosen.map(({ to }) => exchange.receipt(to, key));
    return letterOf(chosen, [...unawaited, ...expected.map((each) => each.receipt)]);
  };
  try {
    await exchange.mail.post(
      key !== undefined && copies.length > 1 ? chooseOne(exchange, copies).then(write) : write(copies),
    );
    if (!options.wait) return undefined;
    const outcome = outcomeOf(expected);
    if (await within(timeoutMs, outcome)) return await outcome;
    const advice = "It may still be written: a recipient may be reading slowly, or a gateway may have died.";
    throw new HalfsyncError("HS_NO_ANSWER", `The message was not confirmed within ${timeoutMs} ms. ${advice}`);
  } finally {
    for (const { forget } of expected) forget();
  }
}

/** With receipts, there is one for each copy. */
export function letterOf(copies: Copy[], receipts: Letter["receipts"]): Letter {
  return { effects: copies.map((copy, at) => ({ op: "send", ...copy, receipt: receipts[at]?.id })), receipts };
}

/** A connection that was named by id counts as failed in every protocol but its own. */
export async function outcomeOf(expected: Expected[]): Promise<Outcome> {
  const lines = await Promise.all(expected.map(({ line }) => line));
  return mergeDelivered(lines.map((line) => readCompletion(line).completion));
}

/** A key gets one completion, in one protocol: the one where the target is online, or if it is nowhere, the first. */
async function chooseOne(exchange: Exchange, copies: Copy[]): Promise<Copy[]> {
  const anywhere = { ...copies[0]?.to, protocol: ANY_PROTOCOL };
  const reports = await exchange.inquire(anywhere, { op: "list", limit: 0, after: [] });
  const online = copies.filter(({ to }) => reports.some(({ counts }) => counts[to.protocol]));
  if (online.length <= 1) return [...online, ...copies].slice(0, 1);
  const names = online.map(({ to }) => to.protocol).join(" and ");
  const advice = "Add `protocol` to the target, since a key gets one completion.";
  throw new HalfsyncError("HS_BAD_ARGUMENT", `The target of a keyed message is online in ${names}. ${advice}`);
}
