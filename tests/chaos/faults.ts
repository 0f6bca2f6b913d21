import { setTimeout as sleep } from "node:timers/promises";
import { checkRedisPeak, overloadsOf } from "./overloads.ts";
import { Random } from "./random.ts";

/** Leases on jobs and locks last 2 s, and a gateway's lasts 8 s. Faults fall on both sides of each. */
const AROUND_A_LEASE = [200, 3500];
const WITHIN_A_GATEWAYS_LEASE = [200, 1500];
const PAST_A_GATEWAYS_LEASE = [9000, 11_000];
/** An overload first waits for the other faults, and then takes a while itself. */
const LONGEST_FAULT_MS = 300_000;

async function freeze(child, ms) {
  child.signal("SIGSTOP");
  await sleep(ms);
  child.signal("SIGCONT");
}

async function replace(slot, signal) {
  await slot.stop(signal);
  await slot.start();
}

async function silence({ proxy }, ms) {
  const restore = proxy.silence();
  await sleep(ms);
  restore();
}

const ENDINGS = {
  kill: (slot) => replace(slot, "SIGKILL"),
  stop: (slot) => replace(slot, "SIGTERM"),
};

const LINK_FAULTS = {
  cut: ({ proxy }) => proxy.cut(),
  "lose-answers": ({ proxy }, random) => proxy.loseAnswers(random.between(50, 400)),
  straggle: ({ proxy }, random) => proxy.straggle(random.between(50, 300), () => sleep(random.between(300, 600))),
};

const RUNNER_FAULTS = {
  ...ENDINGS,
  ...LINK_FAULTS,
  freeze: (slot, random) => freeze(slot.process, random.between(...AROUND_A_LEASE)),
  silence: (slot, random) => silence(slot, random.between(...AROUND_A_LEASE)),
};

const GATEWAY_FAULTS = {
  ...ENDINGS,
  ...LINK_FAULTS,
  pause: (slot, random) => freeze(slot.process, random.between(...WITHIN_A_GATEWAYS_LEASE)),
  async freeze(slot, random, cluster) {
    slot.disrupt();
    await freeze(slot.process, random.between(...PAST_A_GATEWAYS_LEASE));
    await untilLeaseRenewed(cluster, slot);
    slot.isDisrupted = false;
  },
  async silence(slot, random, cluster) {
    await silence(slot, random.between(...WITHIN_A_GATEWAYS_LEASE));
    await untilLeaseRenewed(cluster, slot);
  },
};

const REDIS_FAULTS = {
  kill: (redis) => redis.restart({ signal: "SIGKILL" }),
  stop: (redis) => redis.restart({ signal: "SIGTERM" }),
  freeze: (redis, random) => freeze(redis.child, random.between(200, 2500)),
};

/** Waits until a gateway serves a new client, and then for a heartbeat, so that two short faults cannot outlast its lease. */
async function untilLeaseRenewed({ deployment }, slot) {
  for (let isServed = false; !isServed; ) {
    const client = await deployment.connect("traffic", slot.process);
    isServed = await client.next().catch(() => false);
    client.destroy();
  }
  await sleep(1500);
}

/** A slot that no other fault has. Half the time it is the leader or the active completer, if there is one. */
async function choose(slots, random) {
  const free = slots.filter((slot) => !slot.isTaken);
  const [fallback, wantsHolder] = [random.pick(free), random.oneIn(2)];
  const gauge = { lf: "halfsync_lf_leader", completer: "halfsync_completer_active" }[fallback.role];
  if (!gauge || !wantsHolder) return fallback;
  const holds = await Promise.all(free.map((slot) => slot.process.metric(gauge).catch(() => 0)));
  return [free[holds.indexOf(1)], ...slots].find((slot) => slot && !slot.isTaken);
}

/** Each lane has its `faults`, the `slots` or the `prepare` that gives their target, and the longest pause between two. */
export function lanesOf(cluster, overloads = overloadsOf()) {
  const { gateway, worker, lf, completer } = cluster.slots;
  return [
    { slots: worker ?? lf, faults: RUNNER_FAULTS, pauseMs: 1000 },
    { slots: worker ?? lf, faults: RUNNER_FAULTS, pauseMs: 2000 },
    ...(completer ? [{ slots: completer, faults: RUNNER_FAULTS, pauseMs: 3000 }] : []),
    { slots: gateway, faults: GATEWAY_FAULTS, pauseMs: 3000 },
    {
      name: "redis",
      prepare: () => checkRedisPeak(cluster).then(() => cluster.redis),
      faults: REDIS_FAULTS,
      pauseMs: 20_000,
    },
    { name: "overload", prepare: () => cluster, faults: overloads, pauseMs: 3000 },
    { slots: [cluster.outsideSlot], faults: LINK_FAULTS, pauseMs: 10_000 },
  ];
}

/**
 * Applies faults until `isEnough()`, and then lets the last ones end. Each lane applies one fault after another, and the
 * lanes run at once, so faults overlap. `only` is a pattern for their names, such as `worker freeze`. A fault begins when
 * `aim` has resolved for its target.
 */
export function applyFaults(cluster, options, isEnough) {
  const { seed, only, lanes = lanesOf(cluster), aim = async (_target) => {} } = options;
  return Promise.all(
    lanes.map(async ({ slots, name = slots[0].role, prepare, faults, pauseMs }, index) => {
      const random = new Random(seed, `lane ${index}`);
      const nameOf = (kind) => `${name} ${kind}`;
      const kinds = Object.keys(faults).filter((kind) => new RegExp(only).test(nameOf(kind)));
      while (kinds.length > 0) {
        for (let left = random.between(0, pauseMs); left > 0 && !isEnough(); left -= 100) await sleep(100);
        if (isEnough()) return;
        const kind = random.pick(kinds);
        await cluster.schedule.apply(async () => {
          const target = await (slots ? claim(slots, random) : prepare());
          await aim(target);
          cluster.checker.noteFault(nameOf(kind), target.process?.name);
          await endOrBreach(faults[kind](target, random, cluster), nameOf(kind), cluster.checker);
          if (slots) target.isTaken = false;
        });
      }
    }),
  );
}

/** A fault waits for the deployment to serve again, so one that never ends shows that something is stuck. */
async function endOrBreach(fault, name, checker) {
  const ended = new AbortController();
  const late = sleep(LONGEST_FAULT_MS, undefined, { signal: ended.signal }).then(
    () => checker.breach("progress", `the deployment has not got past the fault "${name}"`),
    () => {},
  );
  await Promise.race([fault, late]).finally(() => ended.abort());
}

async function claim(slots, random) {
  for (;;) {
    const slot = await choose(slots, random);
    if (!slot.isTaken) return Object.assign(slot, { isTaken: true });
  }
}
