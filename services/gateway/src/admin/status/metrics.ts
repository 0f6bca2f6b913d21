import type { Metrics, Reading } from "@halfsync/host";
import {
  type ActorStatus,
  heavyLosses,
  isUnserved,
  type Losses,
  mismatchesOf,
  type QueueStatus,
  type ShareStatus,
  type Status,
  takersOf,
} from "@halfsync/status";
import { inputQueue } from "@halfsync/wire";
import type { StatusCache } from "./status-cache.ts";

const ROLES = ["start", "gateway", "worker", "completer", "lf"];

const countFull =
  (wanted: "inbox" | "mailbox") =>
  ({ full }: ActorStatus) =>
    full.filter(({ part }) => part === wanted).length;

const ACTOR_GAUGES: [name: string, help: string, read: (actors: ActorStatus, status: Status) => number][] = [
  ["actors_stored", "Actors that are stored.", (actors) => actors.stored],
  ["actors_scheduled", "Actors that will be woken for a timer, a retry or an expiry.", (actors) => actors.scheduled],
  [
    "actors_overdue_seconds",
    "By how much the earliest of those times has passed.",
    (actors) => actors.overdueMs / 1000,
  ],
  [
    "actors_unserved",
    "1 if actors have work, and no ready process has them.",
    (actors, status) => Number(isUnserved(actors, status)),
  ],
  ["actors_retrying", "Actors with an event that waits for a retry.", ({ retrying }) => retrying.count],
  [
    "actor_retry_age_seconds",
    "The longest that one has had such an event.",
    ({ retrying }) => retrying.oldestMs / 1000,
  ],
  ["actor_hand_overs", "Exclusive attaches that wait for older connections.", ({ handingOver }) => handingOver.count],
  ["actor_hand_over_age_seconds", "The longest that one has waited.", ({ handingOver }) => handingOver.oldestMs / 1000],
  ["actor_deliveries", "Messages in mailboxes that are not yet settled.", (actors) => actors.deliveries],
  ["actor_full_inboxes", "Actors that refuse posts and deliveries.", countFull("inbox")],
  ["actor_full_mailboxes", "Actors that refuse deliveries.", countFull("mailbox")],
];

/**
 * Metrics of the whole deployment. Every gateway reports the same ones, and no other role does, since a follower must
 * not look at the queues. While Redis is away they keep their last values.
 */
export function exposeDeployment(metrics: Metrics, statusCache: StatusCache, protocols: string[]): void {
  const gauge = (name: string, help: string, labels: string[], read: () => Reading) =>
    metrics.gauge(name, help, labels, () => statusCache.refresh().then(read));
  const byQueue = (read: (queue: QueueStatus) => number) => (): Reading =>
    (statusCache.last?.queues ?? []).map((queue) => [{ queue: queue.name }, read(queue)]);
  const byShare = (read: (share: ShareStatus) => number) => (): Reading =>
    (statusCache.last?.shares ?? []).map((each) => [{ share: each.share, protocol: each.protocol }, read(each)]);

  gauge("broker_up", "1 if the broker answered this scrape, and takes writes.", [], () =>
    Number(statusCache.isBrokerUp),
  );
  gauge("parked_frames", "Frames and other events that are parked now.", [], () => statusCache.last?.parked ?? 0);
  gauge("members", "Live processes.", ["role"], () =>
    ROLES.map((role) => [{ role }, statusCache.last?.members.filter((member) => member.role === role).length ?? 0]),
  );
  gauge("workers", "Ready processes that run this protocol's callbacks, in any mode.", ["protocol"], () =>
    protocols.map((protocol) => [
      { protocol },
      statusCache.last ? takersOf(statusCache.last, inputQueue(protocol)).length : 0,
    ]),
  );
  gauge("app_mismatch", "1 if workers have other listeners, framing or limits than a gateway.", ["protocol"], () => {
    const mismatched = statusCache.last ? mismatchesOf(statusCache.last).map(({ protocol }) => protocol) : [];
    return protocols.map((protocol) => [{ protocol }, Number(mismatched.includes(protocol))]);
  });
  const isLosing =
    (...stages: Losses["stage"][]) =>
    (): Reading => {
      const heavy = statusCache.last ? heavyLosses(statusCache.last).filter(({ stage }) => stages.includes(stage)) : [];
      return protocols.map((protocol) => [{ protocol }, Number(heavy.some((losses) => losses.protocol === protocol))]);
    };
  gauge("logins_failing", "1 while errors refuse many of a protocol's logins.", ["protocol"], isLosing("login"));
  gauge("input_dropping", "1 while much of a protocol's input is lost.", ["protocol"], isLosing("gateway", "callback"));
  gauge("lf_mode", "1 if callbacks were last seen to be run by an lf group alone.", [], () => Number(statusCache.isLf));
  gauge("has_leader", "1 if the lf group has a leader, or had one since the last look.", [], () =>
    Number(statusCache.hasLeader),
  );
  const waiting = byQueue((queue) => queue.waiting);
  const active = byQueue((queue) => queue.active);
  const delayed = byQueue((queue) => queue.delayed);
  const age = byQueue((queue) => queue.oldestWaitingMs / 1000);
  gauge("queue_waiting_jobs", "Jobs that no process has taken.", ["queue"], waiting);
  gauge("queue_active_jobs", "Jobs that a process has taken and not finished.", ["queue"], active);
  gauge("queue_delayed_jobs", "Jobs that wait in the broker for a retry.", ["queue"], delayed);
  gauge("queue_age_seconds", "Age of the job that is first in line, or 0.", ["queue"], age);
  const held = byShare((share) => share.bytes);
  const room = byShare((share) => share.roomBytes);
  gauge("share_used_bytes", "What a protocol holds of a share of the broker's memory.", ["share", "protocol"], held);
  gauge("share_room_bytes", "How much more it may add there, small additions aside.", ["share", "protocol"], room);
  gauge("redis_used_bytes", "Redis's used_memory.", [], () => statusCache.last?.redis?.usedBytes ?? 0);
  gauge("redis_max_bytes", "Redis's maxmemory, or 0 for no limit.", [], () => statusCache.last?.redis?.maxBytes ?? 0);

  for (const [name, help, read] of ACTOR_GAUGES) {
    // Workers may have actors in a protocol that is newer than this gateway, and one that has none yet reads 0.
    gauge(name, help, ["protocol"], () => {
      const status = statusCache.last;
      const values = new Map(protocols.map((protocol) => [protocol, 0]));
      if (status) for (const actors of status.actors) values.set(actors.protocol, read(actors, status));
      return [...values].map(([protocol, value]) => [{ protocol }, value]);
    });
  }
}
