import { Random } from "../../chaos/random.ts";
import { Deployment } from "../../harness/deployment.ts";
import { appFor } from "../app.ts";
import { Route } from "../redis/route.ts";
import { SimulatedRedis } from "../redis/server.ts";
import { SimulatedProcess } from "./process.ts";

/** Half of the seeds have a replica or two. */
const replicasOf = ({ seed }) => new Random(seed, "replicas").pick([0, 0, 0, 1, 1, 2]);

/** What the chaos run's `Cluster` runs on in a simulation. */
export function simulatedMachines(real, plan, history) {
  return {
    startRedis: () => new SimulatedRedis(real, plan.maxmemory, replicasOf(plan)),
    deploy: (redis, env) => new SimulatedDeployment(redis, { ...env, ...plan.env }, plan, history),
    startProxy: (redis, isDistant) => new Route(redis, isDistant ? plan.distantPath : plan.redisPath),
  };
}

class SimulatedDeployment extends Deployment {
  #plan;
  #history;
  #started = 0;

  constructor(redis, env, plan, history) {
    super(undefined, redis, { ...env, HALFSYNC_PREFIX: "simulated" });
    Object.assign(process.env, { ABUSE_FLAG: env.ABUSE_FLAG });
    this.#plan = plan;
    this.#history = history;
  }

  spawn(role, { isBadRelease, ...env }) {
    const release = this.#history.watch(appFor(this.#plan.workloads), () => {
      if (isBadRelease) throw new Error("This release is broken.");
    });
    const name = `${role} ${++this.#started}`;
    const process = new SimulatedProcess(name, role, release, { ...this.env, ...env }, this.#plan, this.#history);
    this.processes.push(process);
    return process;
  }
}
