import { setTimeout as sleep } from "node:timers/promises";
import { Checker } from "../chaos/checker.ts";
import { Cluster } from "../chaos/cluster.ts";
import { applyFaults } from "../chaos/faults.ts";
import { run } from "../chaos/run.ts";
import { simulatedMachines } from "./deployment/machines.ts";
import { aim, lanesFor } from "./faults.ts";
import { History } from "./history.ts";
import { checkOrderOfService } from "./order-of-service.ts";
import { WORKLOADS } from "./workloads/index.ts";
import { running, Scheduler } from "./world/scheduler.ts";

const LEAST = { ms: 60_000, faults: 12 };
/** Clients that act on the same ticks share their jobs, so even at this low rate a fault meets jobs that are partly done. */
const TICK = { ms: 2500, next: () => sleep(TICK.ms - (Date.now() % TICK.ms)) };
/** The promises that hold only while Redis keeps the writes that it has acknowledged. */
const NEED_KEPT_WRITES = ["kept", "once", "completion", "close", "actor", "delivery", "resume", "task"];

/** The chaos run's checker, which here also writes the history, and ends the run at the first breach. */
class SimulationChecker extends Checker {
  #plan;
  #history;

  constructor(plan, history) {
    super(plan.mode);
    this.#plan = plan;
    this.#history = history;
  }

  noteFault(name, target) {
    super.noteFault(name);
    this.#history.add("fault", name, target);
  }

  breach(promise, what) {
    if (this.#plan.losesWrites && NEED_KEPT_WRITES.includes(promise)) return;
    super.breach(promise, what);
    running.stop();
  }
}

/** Runs one seed's plan, and returns what it found. */
export async function simulate(real, plan) {
  const scheduler = new Scheduler(plan.seed);
  const history = new History();
  const cluster = new Cluster(simulatedMachines(real, plan, history));
  let checker;

  async function disturb() {
    if (plan.checksOrderOfService) await checkOrderOfService(cluster, history);
    const endsAt = performance.now() + LEAST.ms;
    const isEnough = () => performance.now() >= endsAt && checker.faultCount >= LEAST.faults;
    await applyFaults(cluster, { ...plan, lanes: lanesFor(cluster, plan), aim }, isEnough);
  }

  const error = await scheduler
    .run(() => {
      checker = new SimulationChecker(plan, history);
      const workloads = plan.workloads.map((name) => WORKLOADS[name].Traffic);
      return run(
        {
          seed: plan.seed,
          mode: plan.mode,
          plan,
          history,
          checker,
          cluster,
          workloads,
          tick: TICK,
          rate: 50,
          mostBursts: 8,
        },
        disturb,
      );
    })
    .catch((thrown) => thrown);

  const breaches = error ? [`${scheduler.loop.name} failed: ${error.stack}`] : checker.breaches;
  return {
    breaches,
    history,
    checker,
    digest: scheduler.digest,
    seconds: scheduler.micros / 1e6,
    scripts: cluster.redis.scriptsRun,
  };
}
