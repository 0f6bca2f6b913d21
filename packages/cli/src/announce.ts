import { hostname } from "node:os";
import type { Broker } from "@halfsync/broker";
import type { Host, Service } from "@halfsync/host";
import { sleep, within } from "@halfsync/host/clock";
import type { Activity, Counts, Summary } from "@halfsync/status";
import { actorQueue, COMPLETION_QUEUE, inputQueue, taskQueue } from "@halfsync/wire";
import { ANNOUNCE_MS } from "@halfsync/wire/limits";
import manifest from "../../../package.json" with { type: "json" };
import { RecentLosses } from "./recent-losses.ts";

/** A service, which may have something to say about its process. */
export type Part = Service & { activity?(): Partial<Activity> | Promise<Partial<Activity>> };

/** Until it is ready, a process announces itself this often, so that it is seen soon after. */
const STARTING_MS = 250;
/** How long an exit waits to withdraw its summary. It is short, since a summary also expires by itself. */
const WITHDRAW_MS = 100;

const NOTHING: Counts = { received: 0, handled: 0, completions: 0, retries: 0 };
const IDLE = { protocols: [], connections: 0, paused: 0, oldestFrameMs: 0, runs: 0, backingOff: 0, blockedMs: 0 };

/** Keeps this process among the broker's members. Returns the function that withdraws it. */
export function announce(role: Summary["role"], host: Host, broker: Broker, parts: Part[]): () => Promise<unknown> {
  const withdrawn = new AbortController();

  async function repeat(): Promise<void> {
    const recentLosses = new RecentLosses();
    let summary: Summary | undefined;
    while (!withdrawn.signal.aborted) {
      summary = await summarize(role, host, parts, recentLosses, summary);
      if (withdrawn.signal.aborted) return;
      await broker.announce(summary);
      const isSettled = (summary.state === "ready" || summary.state === "draining") && broker.isConnected;
      await sleep(isSettled ? ANNOUNCE_MS : STARTING_MS, isSettled ? host.stopping : withdrawn.signal);
    }
  }

  void repeat();
  return () => {
    withdrawn.abort();
    return within(WITHDRAW_MS, broker.announce(undefined));
  };
}

async function summarize(
  role: Summary["role"],
  host: Host,
  parts: Part[],
  recentLosses: RecentLosses,
  last: Summary | undefined,
): Promise<Summary> {
  const reports = await Promise.all(parts.map((part) => part.activity?.()));
  const { losses: _, ...activity }: Activity = Object.assign({}, IDLE, ...reports);
  const totals: Counts = Object.assign({}, NOTHING, ...reports.map((report) => report?.totals));
  const uptimeMs = Math.round(performance.now());
  const seconds = Math.max(uptimeMs - (last?.uptimeMs ?? 0), 1) / 1000;
  const perSecond = { ...NOTHING };
  for (const name of Object.keys(NOTHING) as (keyof Counts)[]) {
    perSecond[name] = Math.round((10 * (totals[name] - (last?.totals[name] ?? 0))) / seconds) / 10;
  }
  const input = activity.protocols.map(inputQueue);
  const worker = [
    ...input,
    ...(activity.actorProtocols ?? []).map(actorQueue),
    ...(activity.taskProtocols ?? []).map(taskQueue),
  ];
  const both = [...worker, COMPLETION_QUEUE];
  const state = stateOf(host, parts, activity);
  const readySince = last?.readyMs === undefined ? uptimeMs : last.uptimeMs - last.readyMs;
  const losses = reports.flatMap((report) => report?.losses ?? []);
  return {
    role,
    state,
    host: hostname(),
    pid: process.pid,
    version: manifest.version,
    appVersion: host.settings.HALFSYNC_APP_VERSION,
    uptimeMs,
    readyMs: state === "starting" ? undefined : uptimeMs - readySince,
    ...activity,
    fills: role === "gateway" || role === "start" ? input : [],
    takes: { gateway: [], worker, completer: [COMPLETION_QUEUE], lf: both, start: both }[role],
    totals,
    perSecond,
    recentLosses: recentLosses.update(losses, uptimeMs),
  };
}

function stateOf(host: Host, parts: Part[], { drainLeftMs }: Activity): Summary["state"] {
  if (host.stopping.aborted) return "stopping";
  if (drainLeftMs !== undefined) return "draining";
  return parts.every((part) => part.ready()) ? "ready" : "starting";
}
