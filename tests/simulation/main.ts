import "./world/globals.ts";
import { hash } from "node:crypto";
import { Command, Option } from "commander";
import { whole } from "../chaos/whole.ts";
import { planOf } from "./plan.ts";
import { RealRedis } from "./redis/real-redis.ts";
import { simulate } from "./simulate.ts";
import { WORKLOADS } from "./workloads/index.ts";

const MOST_BREACHES = 3;

const {
  seed: first,
  seeds,
  events,
  ...choices
} = new Command("npm run simulate --")
  .description(
    "Runs whole deployments under faults, each from a seed and on a simulated clock, and checks every promise.",
  )
  .option("--seed <number>", "the first seed", whole, 1)
  .option("--seeds <count>", "how many seeds to run", whole, 1)
  .option("--all", "also the faults and loads that halfsync does not always get past yet")
  .addOption(new Option("--mode <mode>", "one mode, not the seed's").choices(["hsha", "lf"]))
  .addOption(new Option("--workload <kind>", "one kind of traffic, not the seed's").choices(Object.keys(WORKLOADS)))
  .option("--only <pattern>", 'only the faults whose names match, such as "worker freeze"')
  .option("--events", "print every event, and not only those that concern a breach")
  .parse()
  .opts();

// Exiting, unlike dying of the signal, ends the Redis that the run started.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));
// A simulated process prints nothing.
const print = console.log;
console.log = () => {};
// A client that `connect(app)` makes loads this at its first call, which would take real time.
await import("@halfsync/client/redis");

const real = await RealRedis.start();
const [digests, failed, startedAt] = [[], [], performance.now()];
for (let seed = first; seed < first + seeds; seed++) {
  const plan = planOf(seed, choices);
  const { breaches, history, checker, digest, seconds } = await simulate(real, plan);
  digests.push(digest);
  const what = `${plan.mode}, ${plan.workloads.join(" and ")}, ${checker.faultCount} faults in ${seconds.toFixed(0)} s`;
  print(`seed ${seed}: ${what}: ${breaches.length > 0 ? "FAILED" : "ok"} ${digest.slice(0, 12)}`);
  if (breaches.length === 0 && !events) continue;
  const { few, all } = history.concerning(breaches[0] ?? "");
  for (const line of [...(events ? all : few), ...breaches.slice(0, MOST_BREACHES)]) print(`  ${line}`);
  if (breaches.length > 0) failed.push(seed);
}

const average = (performance.now() - startedAt) / 1000 / seeds;
print(
  `${seeds - failed.length} of ${seeds} seeds passed, in ${average.toFixed(1)} s each.${failed.length > 0 ? ` Failed: ${failed.join(" ")}` : ""}`,
);
print(`digest ${hash("sha256", digests.join())}`);
await real.stop();
process.exit(failed.length > 0 ? 1 : 0);
