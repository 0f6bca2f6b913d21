import type { CloseReason } from "@halfsync/app";
import type { Metrics, Reading } from "@halfsync/host";
import type { Activity, Losses } from "@halfsync/status";
import { actorQueue, countFrames, inputQueue } from "@halfsync/wire";
import type { Gateway } from "../gateway.ts";
import type { GatewayStats, ProtocolStats } from "../stats.ts";

/** A counter that first appears at 1 shows no increase, so each reason is there from the start. */
const NO_CLOSES: Record<CloseReason, number> = {
  client: 0,
  server: 0,
  replaced: 0,
  idle: 0,
  error: 0,
  slow: 0,
  shutdown: 0,
  "gateway-lost": 0,
};

/** How long the oldest event that is not yet committed has waited, in milliseconds. */
function oldestWaitMs({ connections, clock }: Gateway): number {
  const now = clock.now();
  return now - connections.values().reduce((oldest, { inbox }) => Math.min(oldest, inbox.oldest?.at ?? now), now);
}

/** By the queue that they go through. */
function unfinishedFrames({ connections }: Gateway): Record<string, number> {
  const frames: Record<string, number> = {};
  for (const { inbox, actor, served } of connections.values()) {
    if (inbox.count === 0) continue;
    const queue = (actor === undefined ? inputQueue : actorQueue)(served.name);
    frames[queue] = (frames[queue] ?? 0) + countFrames(inbox.segments);
  }
  return frames;
}

function lossesOf([protocol, stats]: [string, ProtocolStats]): Losses[] {
  const { failedLogins, lostInput } = stats;
  return [
    { protocol, stage: "login", lost: failedLogins.lost, passed: stats.decidedLogins, senders: failedLogins.senders },
    { protocol, stage: "gateway", lost: lostInput.lost, passed: stats.frames, senders: lostInput.senders },
  ];
}

/** A gateway's part of its process's summary. */
export function activityOf({ protocols }: GatewayStats, gateway: Gateway): Partial<Activity> {
  const sum = (what: "connections" | "frames") => protocols.values().reduce((total, its) => total + its[what], 0);
  return {
    protocols: [...protocols.keys()],
    gatewayId: gateway.id,
    dialsDown: [...protocols].flatMap(([protocol, { dialsDown }]) =>
      [...dialsDown].map(([server, why]) => ({ protocol, server, why })),
    ),
    connections: sum("connections"),
    paused: gateway.inputLimit.pausedCount,
    oldestFrameMs: oldestWaitMs(gateway),
    unfinishedFrames: unfinishedFrames(gateway),
    totals: { received: sum("frames") },
    losses: [...protocols].flatMap(lossesOf),
  };
}

/** The metrics of this gateway alone. Those of the whole deployment are in `status/metrics.ts`. */
export function exposeGateway(metrics: Metrics, stats: GatewayStats, gateway: () => Gateway): void {
  const each =
    <T>(read: (stats: ProtocolStats) => T) =>
    (): Reading<T> =>
      [...stats.protocols].map(([protocol, its]) => [{ protocol }, read(its)]);
  const counter = (name: string, help: string, read: (stats: ProtocolStats) => number) =>
    metrics.counter(name, help, ["protocol"], each(read));

  metrics.gauge(
    "connections",
    "Open connections.",
    ["protocol"],
    each((its) => its.connections),
  );
  metrics.gauge(
    "dials_down",
    "Servers that this gateway dials and cannot keep a connection to.",
    ["protocol"],
    each((its) => its.dialsDown.size),
  );
  counter("connections_accepted_total", "Connections taken on.", (its) => its.accepted);
  counter("connections_refused_total", "Connections refused for lack of room.", (its) => its.refused);
  counter("handshakes_failed_total", "Sockets whose handshake failed or timed out.", (its) => its.failedHandshakes);
  counter("logins_failed_total", "Requests for onUpgrade that an error refused.", (its) => its.failedLogins.lost);
  counter("frames_received_total", "Frames split from what was read.", (its) => its.frames);
  counter(
    "early_plaintext_frames_total",
    "Frames discarded because they came behind startTls.",
    (its) => its.discarded,
  );
  counter("frames_dropped_total", "Frames that could not be queued, and were dropped.", (its) => its.dropped);
  counter("framing_errors_total", "Places where input did not fit the codec.", (its) => its.flaws);
  counter("discarded_bytes_total", "Bytes that were neither part of a frame nor filler.", (its) => its.flawedBytes);
  counter("datagrams_unsent_total", "Messages to UDP peers that were not sent.", (its) => its.unsentDatagrams);
  counter("received_bytes_total", "Bytes read from connections.", (its) => its.bytesRead);
  counter("batches_total", "Batches packed for the queue.", (its) => its.batches);
  metrics.counter("connections_closed_total", "Connections that have ended.", ["protocol", "reason"], () =>
    [...stats.protocols].flatMap(([protocol, { closes }]) =>
      Object.entries({ ...NO_CLOSES, ...closes }).map(([reason, count]): [Record<string, string>, number] => [
        { protocol, reason },
        count,
      ]),
    ),
  );
  metrics.histogram(
    "trip_duration_seconds",
    "Time from reading a frame to seeing it committed, for the oldest frame of each commit's run.",
    ["protocol"],
    each((its) => its.trip),
  );
  metrics.counter("batches_requeued_total", "Batches that Redis had lost.", [], () => stats.batchesRequeued);
  metrics.counter(
    "unreadable_entries_total",
    "Entries from workers that could not be read.",
    [],
    () => stats.unreadableEntries,
  );
  metrics.gauge("paused_connections", "Sockets that are not being read.", [], () => gateway().inputLimit.pausedCount);
  metrics.gauge("buffered_bytes", "Memory held for connections.", ["direction"], () => [
    [{ direction: "in" }, gateway().inputLimit.used],
    [{ direction: "out" }, gateway().outputLimit.used],
  ]);
  metrics.gauge("oldest_waiting_frame_age_seconds", "Age of the oldest event that is not yet committed.", [], () => {
    return oldestWaitMs(gateway()) / 1000;
  });
}
