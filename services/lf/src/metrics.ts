import type { Metrics } from "@halfsync/host";
import type { Member } from "./member.ts";

export function exposeMember(metrics: Metrics, member: Member): void {
  metrics.gauge("lf_leader", "1 while this member holds the leader token.", [], () => Number(member.isLeader()));
  metrics.counter("lf_handovers_total", "Times that the token was handed to this member.", [], () => member.promotions);
  metrics.counter("lf_wait_seconds_total", "Time spent waiting: for the token, or with it for work.", ["as"], () =>
    Object.entries(member.waitedMs).map(([as, ms]) => [{ as }, ms / 1000]),
  );
}
