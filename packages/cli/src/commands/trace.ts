import type { BrokerClient } from "@halfsync/client";
import { sleep } from "@halfsync/host/clock";
import { counted } from "@halfsync/status";
import { type Address, type InquiryReport, randomId } from "@halfsync/wire";
import { TRACE_COLLECT_MS } from "@halfsync/wire/limits";
import type { Command } from "commander";
import { hexDump, jsonLine } from "./output.ts";
import { addressFrom, NEEDS, nobodyOnline, type TargetOptions, targetCommand, withGateways } from "./target.ts";

const HELP = `
${NEEDS}
It runs until Ctrl-C, or until the connections named by id have closed. A user or an actor is followed
from one connection to the next. The gateways stop tracing 5 s after this command ends, however it ends.

Examples:
  halfsync trace --user 123456789012345
  halfsync trace --connection 0k3v9x2m1c7qa-17
  docker compose exec gateway halfsync trace --user ada --json`;

type Reports = InquiryReport<"trace">[];

type TraceEvent = { at: number } & (
  | { event: "in" | "out"; connection: string; size: number; base64: string }
  | { event: "online" | "gone"; connection: string }
  | { event: "skipped"; size: number }
);

export function addTraceCommand(program: Command): void {
  targetCommand(program, "trace", ["connection", "user", "actor"])
    .description("show what a connection, user or actor reads and writes, live, in hex and text")
    .option("--json", "print one JSON object a line, for programs")
    .addHelpText("after", HELP)
    .action(async (options: TargetOptions) => {
      const to = addressFrom(options, "Say whom to trace, with --connection, --user or --actor.");
      const stop = new AbortController();
      for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => stop.abort());
      process.stdout.on("error", () => stop.abort());
      await withGateways(to, async (brokerClient) => {
        for await (const event of eventsOf(to, collections(brokerClient, to, stop.signal))) {
          console.log(options.json ? jsonLine(event) : describe(event));
        }
      });
    });
}

/** Collections go on at their interval while one gateway is slow to report, or the trace would lapse on the others. */
async function* collections(brokerClient: BrokerClient, to: Address, signal: AbortSignal): AsyncGenerator<Reports> {
  const question = { op: "trace", trace: randomId() } as const;
  const pending: Promise<Reports>[] = [];
  while (!signal.aborted) {
    const collecting = brokerClient.inquire(to, question);
    collecting.catch(() => {});
    pending.push(collecting);
    const interval = sleep(TRACE_COLLECT_MS, signal);
    while (pending.length > 0) {
      const reports = await Promise.race([pending[0], interval]);
      if (!reports) break;
      pending.shift();
      yield reports;
    }
    await interval;
  }
}

async function* eventsOf(to: Address, source: AsyncIterable<Reports>): AsyncGenerator<TraceEvent> {
  const isFollowing = Boolean(to.users ?? to.actors);
  let before: Set<string> | undefined;
  for await (const reports of source) {
    const online = new Set(reports.flatMap((report) => report.online));
    if (!before && online.size === 0 && !isFollowing) throw nobodyOnline();
    if (!before)
      console.error(`Tracing ${counted(online.size, "connection")}${isFollowing ? " so far" : ""}. Ctrl-C stops.`);
    const seen = reports.flatMap((report) => report.seen).sort((a, b) => a.at - b.at);
    const known = new Set([...(before ?? []), ...online, ...seen.map(({ connection }) => connection)]);
    const skipped = reports.reduce((sum, report) => sum + report.skipped, 0);
    const at = Date.now();

    for (const connection of known)
      if (!before?.has(connection)) yield { at: seen[0]?.at ?? at, event: "online", connection };
    for (const { direction, ...bytes } of seen) yield { event: direction, ...bytes };
    if (skipped > 0) yield { at, event: "skipped", size: skipped };
    for (const connection of known) if (!online.has(connection)) yield { at, event: "gone", connection };
    if (online.size === 0 && !isFollowing) return;
    before = online;
  }
}

function describe(event: TraceEvent): string {
  const time = new Date(event.at).toISOString().slice(11);
  if (event.event === "skipped") return `${time}  ${counted(event.size, "byte")} went by too fast to show`;
  if (!("base64" in event)) return `${time}  ${event.connection}  ${event.event}`;
  const bytes = Buffer.from(event.base64, "base64");
  const size = counted(event.size, "byte") + (bytes.length < event.size ? `, of which ${bytes.length} are shown` : "");
  return [`${time}  ${event.connection}  ${event.event.padEnd(3)}  ${size}`, ...hexDump(bytes)].join("\n");
}
