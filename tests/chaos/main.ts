import { randomInt } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { Command, Option } from "commander";
import { until } from "../harness/until.ts";
import { applyFaults } from "./faults.ts";
import { flagsOf, quoted, whole } from "./flags.ts";
import { run, WORKLOADS } from "./run.ts";
import { runWithout, SAFEGUARDS } from "./safeguards.ts";
import { soak } from "./soak.ts";

const { without, ...options } = new Command("npm run chaos --")
  .description("Runs real processes under a seeded schedule of faults, and checks each promise against the history.")
  .addOption(new Option("--mode <mode>", "one mode, not both in turn").choices(["hsha", "lf"]))
  .addOption(new Option("--workload <kind>", "one kind of traffic, not all at once").choices(Object.keys(WORKLOADS)))
  .option("--seed <number>", "repeats a run's choices, though not its timing", whole, randomInt(1e9))
  .option("--faults <count>", "go on until there have been this many faults", whole, 50)
  .option("--frames <count>", "and this many frames have been answered", whole, 200_000)
  .option("--rate <count>", "frames offered each second", whole, 10_000)
  .option("--only <pattern>", 'only the faults whose names match, such as "worker freeze" or "overload"', "")
  .option("--soak <minutes>", "no faults: churn connections, and watch memory", whole)
  .addOption(new Option("--without <safeguard>", "run a copy that lacks it").choices(Object.keys(SAFEGUARDS)))
  .parse()
  .opts();

function chaos(chosen) {
  return run({ ...chosen, mostBursts: 60 }, async (cluster, workloads) => {
    const { checker } = cluster;
    const isEnough = () =>
      checker.breaches.length > 0 || (checker.faultCount >= chosen.faults && checker.totals.frames >= chosen.frames);
    const progress = setInterval(() => {
      console.log(`${checker.seconds.toFixed(0)} s: ${checker.faultCount} faults, ${checker.totals.frames} frames`);
    }, 15_000).unref();
    const watches = workloads.map((workload) => watchForStandstill(checker, workload, isEnough));
    await Promise.all([applyFaults(cluster, chosen, isEnough), ...watches]);
    clearInterval(progress);
  });
}

async function watchForStandstill(checker, workload, isEnough) {
  while (!isEnough()) {
    const { progress } = workload;
    await until("a reply", () => workload.progress > progress || isEnough(), 60_000).catch(() =>
      checker.breach("kept", `${workload.constructor.name} has stood still for a minute`),
    );
    await sleep(100);
  }
}

function report(chosen, checker) {
  const { longestWaitMs, ...totals } = checker.totals;
  const figures = { ...totals, longestWaitMs: Math.round(longestWaitMs), seconds: Math.round(checker.seconds) };
  console.log({ ...figures, faults: checker.faultCount }, checker.faults);
  if (checker.breaches.length === 0) return console.log(`${chosen.mode}: every promise held.`);
  console.log(["The last faults:", ...checker.recentFaults, "Broken:", ...checker.breaches].join("\n"));
  const flags = flagsOf(chosen).map(quoted);
  console.log(`${chosen.mode}: FAILED with seed ${chosen.seed}. Again: npm run chaos -- ${flags.join(" ")}`);
  process.exitCode = 1;
}

// Exiting, unlike dying of the signal, ends the processes that the run started.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

if (without) {
  process.exitCode = runWithout(without, "tests/chaos/main.ts", flagsOf(options));
} else {
  for (const mode of options.mode ? [options.mode] : ["hsha", "lf"]) {
    const chosen = { ...options, mode };
    console.log(`${mode}: seed ${chosen.seed}`);
    report(chosen, await (chosen.soak ? soak : chaos)(chosen));
  }
}
process.exit();
