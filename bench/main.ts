import { writeFileSync } from "node:fs";
import { Command, InvalidArgumentError, Option } from "commander";
import { drawChart } from "./report/chart.ts";
import { configurationOf } from "./report/configuration.ts";
import { curveSection, curvesOf } from "./report/curves.ts";
import { loadResults, type Results, saveResults } from "./report/results.ts";
import { sizesSection } from "./report/sizes.ts";
import { measureOf, rounded, summarise } from "./report/summary.ts";
import { baselinesSection, scenarioSection, table } from "./report/tables.ts";
import { groupRecords, type Plan, runRounds } from "./rounds.ts";
import { choose, SETS } from "./scenarios/choose.ts";
import { findBaselines, labelOf } from "./systems/baseline.ts";
import { systems } from "./systems/systems.ts";

interface Options extends Omit<Plan, "baselines"> {
  baseline?: string[];
  scenarios: string[];
  systems?: string[];
  chart?: string;
  save?: string;
  load?: string;
}

const list = (text: string) => text.split(",").map((word) => word.trim().toLowerCase());

const positive = (expected: string, fits: (value: number) => boolean) => (text: string) => {
  if (Number(text) > 0 && fits(Number(text))) return Number(text);
  throw new InvalidArgumentError(`Give ${expected} above 0.`);
};

const catalogue = Object.entries(SETS).map(
  ([set, scenarios]) => `${set}:\n${scenarios.map(({ name, title }) => `  ${name.padEnd(22)}${title}\n`).join("")}`,
);

const command = new Command("npm run bench --")
  .description("Measures halfsync beside the alternatives. Progress goes to stderr, and Markdown to stdout.")
  .option("--scenarios <list>", "sets, names, or the first part of names", list, ["curve"])
  .option("--systems <list>", `in place of each scenario's own: ${Object.keys(systems).join(", ")}`, list)
  .option("--rounds <count>", "trials of each system", positive("a whole number", Number.isInteger), 3)
  .option("--seconds <seconds>", "measured in each trial (default: 0.5 to 3)", positive("a number", Number.isFinite))
  .option(
    "--warm-up <seconds>",
    "of load on each system before its first round",
    positive("a number", Number.isFinite),
    5,
  )
  .option("--baseline <folders...>", "also measure halfsync from these checkouts, in the same rounds")
  .option("--replica", "give each Redis a replica on loopback")
  .addOption(
    new Option("--appendfsync <when>", "when Redis flushes its file")
      .choices(["everysec", "always"])
      .default("everysec"),
  )
  .addOption(new Option("--chart [file]", "draw the curves as SVG").preset("docs/performance.svg"))
  .option("--save <file>", "keep every sample as JSON, which is written after each trial")
  .option("--load <file>", "measure nothing, and report what --save kept")
  .option("--line-load <program>", "an echo client for TCP, given PORT CONNECTIONS DEPTH SECONDS LINE_BYTES")
  .option("--fan-load <program>", "a room client for TCP, given PORT LISTENERS DEPTH SECONDS")
  .addHelpText("after", `\n${catalogue.join("\n")}`)
  .addHelpText("after", "Any echo-CONNECTIONSxOUTSTANDING-BYTES is a scenario too, such as echo-900x1-700.")
  .addHelpText("after", "Example: npm run bench -- --scenarios echo-256x1 --systems hsha,nats --seconds 1");

async function benchmark(options: Options): Promise<Results> {
  if (process.platform !== "linux") throw new Error("The benchmark reads /proc. Run it on Linux, or in a container.");
  const scenarios = choose(options.scenarios, options.systems);
  const plan = { ...options, baselines: findBaselines(options.baseline ?? []) };
  const groups = groupRecords(scenarios, plan);
  const results = { configuration: configurationOf(scenarios, plan), scenarios: groups.flat() };
  for (const group of groups) {
    await runRounds(group, plan, (scenario, { samples, failure, ...contender }, round) => {
      const figure = round ? `${rounded(samples.at(-1)?.figure ?? 0)} ${measureOf(scenario)}` : "warmed up";
      const trial = `${scenario.name}, round ${round} of ${plan.rounds}, ${labelOf(contender)}`;
      console.error(`[${Math.round(process.uptime())} s] ${trial}: ${failure ? `FAILED: ${failure}` : figure}`);
      if (options.save) saveResults(options.save, results);
    });
  }
  return results;
}

// Exiting runs the hooks that end every process started here.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

try {
  const options = command.parse().opts<Options>();
  const { configuration, scenarios } = options.load ? loadResults(options.load) : await benchmark(options);
  const results = scenarios.map(summarise);
  const curves = curvesOf(results);
  const sections = [
    `### Configuration\n\n${table(["Of", "Setting"], configuration)}`,
    ...results.map(scenarioSection),
    ...curves.map(curveSection),
    sizesSection(results),
    baselinesSection(results),
  ];
  // A pipe may take the report in several writes, which the exit below would cut short.
  await new Promise((written) => process.stdout.write(sections.filter(Boolean).join("\n"), written));
  if (options.chart) writeFileSync(options.chart, drawChart(curves));
  process.exit(results.some(({ failed }) => failed.length) ? 1 : 0);
} catch (error) {
  command.error(error instanceof Error ? error.message : String(error));
}
