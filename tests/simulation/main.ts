import "./world/globals.ts";
import { hash } from "node:crypto";
import { Command, Option } from "commander";
import { SOURCES } from "../../packages/broker-redis/src/connection/scripts.ts";
import { flagsOf, quoted, whole } from "../chaos/flags.ts";
import { runWithout, SAFEGUARDS } from "../chaos/safeguards.ts";
import { planOf } from "./plan.ts";
import { RealRedis } from "./redis/real-redis.ts";
import { reportOf } from "./report.ts";
import { simulate } from "./simulate.ts";
import { WORKLOADS } from "./workloads/index.ts";

const { without, ...options } = new Command("npm run simulate --")
  .description(
    "Runs whole deployments under faults, each from a seed and on a simulated clock, and checks each promise.",
  )
  .option("--seed <number>", "the first seed", whole, 1)
  .option("--seeds <count>", "how many seeds to run", whole, 1)
  .option("--bail", "stop at the first seed that fails")
  .option("--events", "print every event, and not only those that concern a breach")
  .addOption(new Option("--mode <mode>", "one mode, not the seed's").choices(["hsha", "lf"]))
  .addOption(new Option("--workload <kind>", "one kind of traffic, not the seed's").choices(Object.keys(WORKLOADS)))
  .option("--only <pattern>", 'only the faults whose names match, such as "worker freeze"')
  .addOption(new Option("--without <safeguard>", "run a copy that lacks it").choices(Object.keys(SAFEGUARDS)))
  .parse()
  .opts();

// Exiting, unlike dying of the signal, ends the Redis that the run started.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));
if (without) process.exit(runWithout(without, "tests/simulation/main.ts", flagsOf(options)));

// What the simulated app prints would only be noise.
const print = console.log;
console.log = () => {};
// A client that `connect(app)` makes loads this at its first call, which would take real time.
await import("@halfsync/client/redis");

const real = await RealRedis.start();
const [digests, failed, scriptsRun, startedAt] = [[], [], new Set(), performance.now()];
for (let seed = options.seed; seed < options.seed + options.seeds && !(options.bail && failed.length > 0); seed++) {
  const plan = planOf(seed, options);
  const outcome = await simulate(real, plan);
  print(reportOf(plan, outcome, options.events));
  digests.push(outcome.digest);
  for (const sha of outcome.scriptsRun) scriptsRun.add(sha);
  if (outcome.breaches.length > 0) failed.push(seed);
}

const secondsEach = (performance.now() - startedAt) / 1000 / digests.length;
const unused = [...SOURCES].flatMap(([name, { sha }]) => (scriptsRun.has(sha) ? [] : name));
print(`${digests.length - failed.length} of ${digests.length} seeds passed, in ${secondsEach.toFixed(1)} s each.`);
if (digests.length > 1) print(`Scripts that no seed ran: ${unused.join(", ") || "none"}.`);
if (failed.length > 0) {
  const again = flagsOf({ ...options, seed: failed[0], seeds: 1, bail: false, events: true });
  print(
    `Failed: ${failed.join(", ")}. For every event of the first: npm run simulate -- ${again.map(quoted).join(" ")}`,
  );
}
print(`digest ${hash("sha256", digests.join())}`);
await real.stop();
process.exitCode = failed.length > 0 ? 1 : 0;
