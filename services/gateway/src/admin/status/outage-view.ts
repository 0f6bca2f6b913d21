import { type Activity, counted, duration, type Finding, type Status } from "@halfsync/status";
import type { RecentEvent } from "./recent-events.ts";
import { eventRow } from "./view.ts";

export type OutageFinding = Pick<Finding, "severity" | "problem" | "advice">;

const NO_REDIS = {
  problem: "The gateway cannot reach Redis.",
  advice: "Start Redis, or mend the way to it: the gateway's log has the error.",
};
const KEEP_GATEWAY =
  "Do not restart the gateway, which keeps its connections and holds their frames until Redis is back.";

export function redisOutage(writeRefusal: Status["writeRefusal"]): OutageFinding {
  const { problem, advice } = writeRefusal ?? NO_REDIS;
  return { severity: "critical", problem, advice: `${advice} ${KEEP_GATEWAY}` };
}

/** What the page is told while the deployment's figures are unknown: why, and what this gateway knows of itself. */
export function outageViewOf(finding: OutageFinding, own: Partial<Activity>, events: RecentEvent[]) {
  const { connections = 0, unfinishedFrames = {}, oldestFrameMs = 0 } = own;
  const frames = Object.values(unfinishedFrames).reduce((sum, count) => sum + count, 0);
  const oldest = frames > 0 ? `, the oldest for ${duration(oldestFrameMs)}` : "";
  const held = `This gateway holds ${counted(connections, "connection")} and ${counted(frames, "frame")}${oldest}.`;
  return { isBrokerUp: false, finding, held, events: events.map(eventRow) };
}
