// The leases, timeouts and limits that depend on each other, or that several processes must agree on. `limits.test.ts`
// states each relation. A constant that nothing else depends on belongs beside its use.

// Connections to Redis

/** The pause before each attempt to reconnect. It is short, since leases are running out meanwhile. */
export const RECONNECT_MS = 200;
/** A connection that owes an answer and says nothing for this long is dead, and is reset. */
export const SILENCE_MS = 3000;
/** A blocking wait for a job. A frozen process takes the wake-up meant for a live one, so it is kept short. */
export const POLL_WAIT_MS = 250;
/** A blocking wait for a lock. A lease that runs out wakes nobody, so waiters look again after this. */
export const LOCK_WAIT_MS = 1000;
/** A blocking read of a stream. It ends so that the connection shows that it is alive, and the stream is trimmed. */
export const STREAM_WAIT_MS = 1000;

// Jobs

/** How long a job stays with a worker that has gone silent, and so how long its clients wait after a kill. */
export const JOB_LEASE_MS = 2000;
/** A process renews all its jobs' leases this often, in one call. */
export const JOB_RENEW_MS = 400;
/** After a reconnect, others get this long to renew their leases before a process takes a job or a gateway for lost. */
export const REVIVAL_MS = 1000;
/** A process that takes jobs looks this often for leases that have ended, and reads the usage. */
export const RECOVERY_PASS_MS = 250;
/** Each queue is swept this often, for what nothing waits on. */
export const SWEEP_MS = 2000;
/** A process that has not polled for this long, and holds no job, is a follower or a standby. Those make no passes. */
export const RECOVERY_IDLE_MS = 500;
/** A poll first reads the usage itself if that is this old, as it is when a follower's turn comes. */
export const STALE_USAGE_MS = 1000;
/** The same while posts wait for room, so that they go on as soon as there is some. */
export const STALLED_USAGE_MS = 5;
/** A worker leaves the retry of a job that it failed to others for this long, so that a good release can take over. */
export const AVOID_MS = 250;

// Gateways

/** How long a gateway may be silent before it is given up for dead. It is long, since that closes all its connections. */
export const GATEWAY_LEASE_MS = 8000;
/** A gateway renews its lease this often, and registers again if Redis has forgotten it. */
export const HEARTBEAT_MS = 1000;
/** While a gateway waits for a batch or a task, it looks this often whether Redis still has it. */
export const AUDIT_MS = 5000;
/** With no heartbeat or recovery pass for this long, Redis itself was away, and that time counts toward no gateway's lease. */
export const OUTAGE_MS = 2500;
/** An exclusive attach that has waited this long for older connections to close has a finding. */
export const SLOW_HAND_OVER_MS = 10_000;

// Locks

/** How long a dead leader or completer is in the others' way. */
export const LOCK_LEASE_MS = 2000;
/** `keep` renews a lease only once it is this old, so that a busy holder may call it before every poll. */
export const LOCK_RENEW_MS = 500;
/** The completer calls `keep` this often. A leader calls it between polls. */
export const COMPLETER_KEEP_MS = 250;
/**
 * A dialler that is cut off from Redis cannot tell whether the others are too, so it must hang up when its lease ends.
 * The lease is long enough to ride out a restart of Redis, and that is also how long a killed holder is missed.
 */
export const DIAL_LEASE_MS = 10_000;
/** A dialler calls `keep` this often, and looks whether it must hang up. */
export const DIAL_KEEP_MS = 100;
/** A new dialler waits this long, for the last one to notice its loss. A Redis that came back empty gives no warning. */
export const DIAL_HAND_OVER_MS = 1500;

// Callers outside

/** How long a call is tried: long enough for Redis to restart, and short enough for a person or a web request to wait. */
export const CLIENT_DEADLINE_MS = 4000;
/** How long an inquiry waits for the gateways' reports. A dead gateway's are settled without it when its lease ends. */
export const INQUIRY_MS = 15_000;
/** A client never says that it has gone, so its replies, and the number of its last post, expire after this long. */
export const CLIENT_KEYS_MS = 60_000;
/** `halfsync trace` collects what the gateways have seen this often. */
export const TRACE_COLLECT_MS = 200;
/** A trace that nobody has collected for this long ends, since its command may have been killed. */
export const TRACE_LAPSE_MS = 5000;

// Summaries of processes

/** A process announces itself this often. An idle follower must stay nearly silent, which sets the pace. */
export const ANNOUNCE_MS = 2000;
/** A summary of this age shows that its process has missed an announcement. */
export const SUMMARY_LATE_MS = 2 * ANNOUNCE_MS;
/** A summary that is not renewed expires after this long, since a process that is killed cannot withdraw it. */
export const SUMMARY_LIFE_MS = 3 * ANNOUNCE_MS;
/** The set that lists the summaries is renewed only this often, so that most announcements are one command. */
export const MEMBERS_RENEW_MS = 10_000;
/** That set expires too, so that a deployment which has ended leaves nothing of it behind. */
export const MEMBERS_LIFE_MS = MEMBERS_RENEW_MS + SUMMARY_LIFE_MS;
/** A gateway reads the summaries this often, for the recent events on its status page. */
export const MEMBERS_LOOK_MS = 1000;

// The callback thread

/** It turns its loop at least this often, and is looked at as often. */
export const PULSE_MS = 50;
/** When it has not turned for this long, the status calls it blocked. */
export const BLOCKED_MS = 1000;
/** When it has finished no callback and no turn for this long, its process is not ready. */
export const STUCK_MS = 5000;

// What Redis takes for each thing besides its bytes. Whoever adds one counts ahead what Redis will count, so both need these.

export const JOB_BYTES = 512;
/** An entry of a stream. */
export const ENTRY_BYTES = 64;
/** A keyed message, until its completion. */
export const RECEIPT_BYTES = 256;
/** A record of parked frames. */
export const PARKED_RECORD_BYTES = 256;

// Redis's memory, as parts of its capacity

/** The status says that Redis is nearly full from here on. */
export const NEARLY_FULL_PART = 0.5;
/** Whatever the shares say, additions stop when this much is used. What leads to a close stops later. */
export const CEILINGS = { large: 0.6, ending: 0.72, small: 0.9 };
/** A stopping gateway's leftovers may fill it this far. The rest is for the work that will remove them. */
export const LEFTOVERS_PART = 0.9;
/** What only passes through Redis, with all its copies, may fill it this far. */
export const PASSING_PART = 0.97;

// The stream of effects to a gateway

/** One attempt may always send this much, however full its worker and Redis are. */
export const SMALL_OUTPUT_BYTES = 2 ** 14;
/** A connection whose replies are no larger than this may stay quiet, however often it asks. */
export const QUIET_REPLY_BYTES = 2 ** 15;
/** An entry of this size is large: it is committed apart, and has the smaller part of the window. So is a client's post. */
export const LARGE_ENTRY_BYTES = 2 ** 15;
/** The least that may be unread in the stream, however small Redis is and however many gateways share it. */
export const LEAST_WINDOW_BYTES = 2 ** 19;
/** Large entries stop at this part of the window, which keeps the rest for small ones. */
export const LARGE_WINDOW_PART = 1 / 2;
/** They also stop at this much. Small entries wait behind them in the stream, so this bounds a quiet client's delay. */
export const MOST_LARGE_WINDOW_BYTES = 2 ** 22;
/** A trim reopens the window, and costs a call. So the reader lets this part of the large window gather first. */
export const TRIM_PART = 1 / 4;
/** While entries keep coming, it lets at least this much gather. */
export const LEAST_TRIM_BYTES = 2 ** 17;

// One connection in its gateway

/** It is not read while its waiting events take more than this. A worker that parks it keeps as much room for them. */
export const INBOX_BYTES = 2 ** 19;
/** Its next run waits while it has this much unsent, so a client's own requests only slow it down. */
export const THROTTLE_BYTES = 2 ** 18;
/** Other senders cannot be slowed down for its sake, so it is closed when this much of theirs is unsent, or held behind a replay. */
export const FOREIGN_BYTES = 2 ** 23;
