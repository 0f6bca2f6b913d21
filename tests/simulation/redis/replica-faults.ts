import { setTimeout as sleep } from "node:timers/promises";

/** Less than output waits for a replica, so that the replica is still in step when it is promoted. */
const IN_STEP_MS = [1, 3000];
/** On both sides of that wait. */
const AWAY_MS = [200, 9000];
/** Every process has seen a replica that has returned by this time, so the next fault finds it in step. */
const REJOIN_MS = 6000;

/**
 * A replica receives nothing more, and is then promoted. In a planned failover it is promoted first, and the old primary
 * goes on taking writes until its clients are told.
 */
async function failOver(redis, random, isPlanned) {
  const { replicas, database } = redis;
  const promoted = random.pick(replicas.all);
  const restore = database.snapshot();
  replicas.stall(promoted);
  promoted.isConnected = !isPlanned;
  await sleep(random.oneIn(2) ? random.between(1, 50) : random.between(...IN_STEP_MS));
  // The old primary takes the promoted one's place, and no replica follows the new primary at first.
  for (const replica of replicas.all) replica.isConnected = false;
  await redis.restart({ meanwhile: restore, downtimeMs: isPlanned ? 1 : undefined });
  await sleep(random.between(0, 3000));
  await rejoin(replicas, replicas.all);
}

async function goAway({ replicas }, random, isConnected) {
  const replica = random.pick(replicas.all);
  replicas.stall(replica);
  replica.isConnected = isConnected;
  await sleep(random.between(...AWAY_MS));
  await rejoin(replicas, [replica]);
}

function rejoin(replicas, returning) {
  for (const replica of returning) replicas.resume(replica);
  return sleep(REJOIN_MS);
}

const FAULTS = {
  failover: (redis, random) => failOver(redis, random, false),
  "planned-failover": (redis, random) => failOver(redis, random, true),
  "replica-lags": (redis, random) => goAway(redis, random, true),
  "replica-dies": (redis, random) => goAway(redis, random, false),
};

/** The faults that concern the replicas of this Redis, by name. Every promise must hold through them. */
export const replicaFaultsFor = (redis) => (redis.replicas.all.length > 0 ? FAULTS : {});
