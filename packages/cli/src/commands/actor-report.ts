import type { ActorInfo } from "@halfsync/client";
import { counted, duration } from "@halfsync/status";
import { factLines, indented, valueLines } from "./output.ts";
import { type Cell, table, truncated } from "./table.ts";

const LONGEST_MESSAGE_CELL = 60;

/** One actor, for people. What it has none of is left out. */
export function actorReport(actor: ActorInfo, now = Date.now()): string {
  const { timers, deliveries, mailbox, retrying } = actor;
  const when = (at: number) => {
    if (at === Infinity) return "never";
    return at >= now ? `in ${duration(at - now)}` : `${duration(now - at)} ago`;
  };
  const section = (title: string, headings: string[], rows: Cell[][]) =>
    rows.length === 0 ? [] : [title, ...indented(table(headings, rows))];
  const shown = mailbox.length < deliveries ? `, of which the first ${mailbox.length} are shown` : "";
  return [
    ...factLines({
      Actor: actor.name,
      Protocol: actor.protocol,
      Attached: actor.connections.join(", "),
      Waiting: actor.waiting.join(", "),
      Inbox:
        actor.inboxBytes > 0
          ? `${counted(actor.inboxBytes, "byte")} of posts, deliveries or cancels that wait for a worker`
          : undefined,
    }),
    ...(actor.state === undefined ? [] : [`State:    version ${actor.stateVersion}`, ...valueLines(actor.state)]),
    ...section(
      "Timers:",
      ["NAME", "DUE"],
      timers.map(({ name, dueAt }) => [name, when(dueAt)]),
    ),
    ...section(
      `Mailbox:  ${counted(deliveries, "message")}${shown}`,
      ["ID", "SENT", "EXPIRES", "MESSAGE"],
      mailbox.map(({ id, timesSent, expiresAt, encoded }) => [id, timesSent, when(expiresAt), preview(encoded)]),
    ),
    ...section(
      "Retrying:",
      ["CALLBACK", "SOURCE", "ATTEMPTS", "NEXT", "ERROR"],
      retrying.map(({ callback, source, attempts, nextAt, error }) => [
        callback,
        source,
        attempts,
        when(nextAt),
        error,
      ]),
    ),
  ].join("\n");
}

function preview(encoded: string | Uint8Array): string {
  const head = encoded.slice(0, LONGEST_MESSAGE_CELL + 1);
  const text = typeof head === "string" ? head : `hex ${Buffer.from(head).toString("hex")}`;
  return truncated(text, LONGEST_MESSAGE_CELL);
}
