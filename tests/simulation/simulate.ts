import { setTimeout as sleep } from "node:timers/promises";
import { Checker } from "../chaos/checker.ts";
import { Cluster } from "../chaos/cluster.ts";
import { applyFaults } from "../chaos/faults.ts";
import { run } from "../chaos/run.ts";
import { simulatedMachines } from "./deployment/machines.ts";
import { aim, lanesFor } from "./faults.ts";
import { History } from "./history.ts";
import { checkOrderOfService } from "./order-of-service.ts";
import { watch } from "./watch.ts";
import { WORKLOADS } from "./workloads/index.ts";
import { running, Scheduler } from "./world/scheduler.ts";

const LEAST = { ms: 60_000, faults: 12 };
const TICK_MS = { faults: 3000, settling: 500 };
/** How long the count of jobs may be wrong after an operator has removed some. */
const SWEEP_LIMIT_MS = 30_000;
const TRAFFIC = { rate: 40, mostBursts: 8 };
/** The promises that hold only while Redis keeps the writes that it has acknowledged. */
const NEED_KEPT_WRITES = ["kept", "once", "completion", "close", "actor", "delivery", "resume", "task"];

/** The chaos run's checker, which here also writes the history, and ends the run at the first breach. */
class SimulationChecker extends Checker {
  #plan;
  #history;

  constructor(plan, history) {
    super(plan.mode);
    this.sweepMs = plan.removesJobs ? SWEEP_LIMIT_MS : 0;
    this.#plan = plan;
    this.#history = history;
  }

  noteFault(name, target) {
    super.noteFault(name);
    this.#history.add("fault", target ? `${name} (${target})` : name);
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
  // Clients that act on the same ticks share their jobs, so even at a low rate a fault meets jobs that are partly done.
  const tick = { ms: TICK_MS.faults, next: () => sleep(tick.ms - (Date.now() % tick.ms)) };
  const unnamedWaits = [];

  async function disturb(_cluster, workloads) {
    void watch(cluster, workloads, unnamedWaits);
    if (plan.checksOrderOfService) await checkOrderOfService(cluster, history);
    const endsAt = performance.now() + LEAST.ms;
    const isEnough = () => performance.now() >= endsAt && cluster.checker.faultCount >= LEAST.faults;
    await applyFaults(cluster, { ...plan, lanes: lanesFor(cluster, plan), aim }, isEnough);
    tick.ms = TICK_MS.settling;
  }

  function main() {
    const checker = new SimulationChecker(plan, history);
    const workloads = plan.workloads.map((name) => WORKLOADS[name].Traffic);
    return run({ ...plan, ...TRAFFIC, plan, history, checker, cluster, workloads, tick }, disturb);
  }

  const crashes = await scheduler.run(main).then(
    () => [],
    (error) => [`${scheduler.loop.name} crashed: ${error.stack}`],
  );
  return {
    breaches: [...crashes, ...cluster.checker.breaches, ...unnamedWaits],
    history,
    faults: cluster.checker.faultCount,
    seconds: scheduler.micros / 1e6,
    digest: scheduler.digest,
    scriptsRun: cluster.redis.scriptsRun,
  };
}
