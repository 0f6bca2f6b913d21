import assert from "node:assert/strict";
import { test } from "node:test";
import * as limits from "./limits.ts";

/** Each number is less than the next. */
function rising(relation: string, ...numbers: number[]) {
  test(relation, () => {
    for (let at = 1; at < numbers.length; at++) assert.ok(numbers[at - 1] < numbers[at], numbers.join(" < "));
  });
}

const { RECONNECT_MS, SILENCE_MS, POLL_WAIT_MS, LOCK_WAIT_MS, STREAM_WAIT_MS } = limits;
/** From the moment that a link goes silent until the process is connected again. */
const RESET_MS = SILENCE_MS + RECONNECT_MS;
rising(
  "a blocking wait is never taken for a dead connection, even if it ends very late",
  2 * Math.max(POLL_WAIT_MS, LOCK_WAIT_MS, STREAM_WAIT_MS),
  SILENCE_MS,
);

const { JOB_LEASE_MS, JOB_RENEW_MS, REVIVAL_MS, RECOVERY_PASS_MS, RECOVERY_IDLE_MS, STALE_USAGE_MS } = limits;
rising("a job's lease outlasts three missed renewals", 4 * JOB_RENEW_MS, JOB_LEASE_MS);
rising("after an outage, a worker renews before its jobs may be taken", RECONNECT_MS + JOB_RENEW_MS, REVIVAL_MS);
rising("finding a dead worker's jobs adds little to their lease", 4 * RECOVERY_PASS_MS, JOB_LEASE_MS);
rising("a worker that is blocked in a poll goes on making recovery passes", POLL_WAIT_MS, RECOVERY_IDLE_MS);
rising("a worker that makes passes never has to read the usage before a poll", 2 * RECOVERY_PASS_MS, STALE_USAGE_MS);
rising("every idle worker polls while a retry is left to others", POLL_WAIT_MS, limits.AVOID_MS + 1);

const { GATEWAY_LEASE_MS, HEARTBEAT_MS, OUTAGE_MS, SLOW_HAND_OVER_MS } = limits;
/** From a gateway's last heartbeat until it is being reaped. */
const REAPED_MS = GATEWAY_LEASE_MS + 2 * RECOVERY_PASS_MS;
rising("a gateway keeps its lease though its link goes silent twice", HEARTBEAT_MS + 2 * RESET_MS, GATEWAY_LEASE_MS);
rising("one missed heartbeat is not taken for an outage of Redis", 2 * HEARTBEAT_MS, OUTAGE_MS);
rising(
  "an outage that is too short to be noticed ends no lease",
  HEARTBEAT_MS + OUTAGE_MS + RESET_MS,
  GATEWAY_LEASE_MS,
);
rising("a gateway whose lease has run out gets a chance to reconnect", 2 * RECONNECT_MS, REVIVAL_MS);
rising(
  "what is mended for an old wait is mended before the wait is called slow",
  limits.SWEEP_MS,
  limits.AUDIT_MS,
  SLOW_HAND_OVER_MS,
);
rising("a hand-over from a dead gateway is not called slow", REAPED_MS, SLOW_HAND_OVER_MS);

const { LOCK_LEASE_MS, LOCK_RENEW_MS, COMPLETER_KEEP_MS, DIAL_LEASE_MS, DIAL_KEEP_MS, DIAL_HAND_OVER_MS } = limits;
rising(
  "a leader or a completer has two chances to renew its lock",
  2 * (LOCK_RENEW_MS + Math.max(POLL_WAIT_MS, COMPLETER_KEEP_MS)),
  LOCK_LEASE_MS,
);
rising(
  "a lease that is granted after a whole wait, and counted from before it, can still be renewed",
  LOCK_WAIT_MS + LOCK_RENEW_MS,
  LOCK_LEASE_MS,
);
rising("a dialler keeps its lock though its link goes silent twice", LOCK_RENEW_MS + 2 * RESET_MS, DIAL_LEASE_MS);
rising(
  "when Redis comes back empty, the old dialler hangs up before the new one dials",
  RECONNECT_MS + LOCK_RENEW_MS + 2 * DIAL_KEEP_MS,
  DIAL_HAND_OVER_MS,
);

const { CLIENT_DEADLINE_MS, CLIENT_KEYS_MS, INQUIRY_MS, TRACE_COLLECT_MS, TRACE_LAPSE_MS } = limits;
rising("a client's call is tried again after its link has gone silent", RESET_MS, CLIENT_DEADLINE_MS);
rising(
  "a post is remembered for far longer than it is sent again",
  4 * (CLIENT_DEADLINE_MS + RESET_MS),
  CLIENT_KEYS_MS,
);
rising("a report is kept for as long as its inquiry waits", INQUIRY_MS, CLIENT_KEYS_MS);
rising("an inquiry outlasts a dead gateway, even if Redis is away for a moment", REAPED_MS + RESET_MS, INQUIRY_MS);
rising(
  "a trace does not lapse while a collection is being tried",
  TRACE_COLLECT_MS + CLIENT_DEADLINE_MS,
  TRACE_LAPSE_MS,
);

const { ANNOUNCE_MS, SUMMARY_LATE_MS, SUMMARY_LIFE_MS, MEMBERS_RENEW_MS, MEMBERS_LIFE_MS, MEMBERS_LOOK_MS } = limits;
rising("a process is seen to be late before it vanishes", ANNOUNCE_MS, SUMMARY_LATE_MS, SUMMARY_LIFE_MS);
rising("a summary outlasts a link that goes silent", ANNOUNCE_MS + RESET_MS, SUMMARY_LIFE_MS);
rising("the set of members outlasts a missed renewal", MEMBERS_RENEW_MS + 2 * ANNOUNCE_MS, MEMBERS_LIFE_MS);
rising(
  "the status page can tell a summary that was withdrawn from one that expired",
  ANNOUNCE_MS + MEMBERS_LOOK_MS,
  SUMMARY_LATE_MS,
  SUMMARY_LIFE_MS - MEMBERS_LOOK_MS,
);

const { PULSE_MS, BLOCKED_MS, STUCK_MS } = limits;
rising("an idle callback thread is never called blocked", 4 * PULSE_MS, BLOCKED_MS);
rising("a worker that is stuck is called blocked, and not missing", BLOCKED_MS, STUCK_MS);

const { NEARLY_FULL_PART, CEILINGS, LEFTOVERS_PART, PASSING_PART } = limits;
rising("the status warns before anything stops", NEARLY_FULL_PART, CEILINGS.large);
rising("what frees memory stops later than what fills it", CEILINGS.large, CEILINGS.ending, CEILINGS.small);
rising("leftovers have room when state has none, and leave some", CEILINGS.ending, LEFTOVERS_PART, PASSING_PART);
rising("quiet connections stop last, and their replies still pass", CEILINGS.small, PASSING_PART, 1);

const { SMALL_OUTPUT_BYTES, QUIET_REPLY_BYTES, LARGE_ENTRY_BYTES, ENTRY_BYTES } = limits;
const { LEAST_WINDOW_BYTES, LARGE_WINDOW_PART, MOST_LARGE_WINDOW_BYTES, TRIM_PART, LEAST_TRIM_BYTES } = limits;
rising("what an attempt may always send is not by itself a large entry", SMALL_OUTPUT_BYTES, LARGE_ENTRY_BYTES);
rising("a reply that is beyond the large size does not count as quiet", QUIET_REPLY_BYTES, LARGE_ENTRY_BYTES + 1);
rising(
  "when large entries have used up their part of the window, a small one still fits",
  LEAST_WINDOW_BYTES * LARGE_WINDOW_PART + LARGE_ENTRY_BYTES + ENTRY_BYTES,
  LEAST_WINDOW_BYTES,
);
rising(
  "the reader trims before the least window has closed on large entries",
  LEAST_TRIM_BYTES + LARGE_ENTRY_BYTES,
  LEAST_WINDOW_BYTES * LARGE_WINDOW_PART,
  MOST_LARGE_WINDOW_BYTES,
);
rising("it does so in any wider window too", TRIM_PART, 1);

const { THROTTLE_BYTES, FOREIGN_BYTES } = limits;
rising(
  "a reader is slowed down, and can take a whole window of large entries, before it is closed as slow",
  THROTTLE_BYTES + MOST_LARGE_WINDOW_BYTES,
  FOREIGN_BYTES,
);
