import { readFileSync } from "node:fs";
import { http, lines, websocket } from "./load/dialects.ts";
import { type Sample, Trial, type TrialOptions } from "./load/trial.ts";
import { type Scenario, specOf } from "./scenarios/scenario.ts";
import { type Baseline, type Contender, contenders, labelOf } from "./systems/baseline.ts";
import { type RedisPlan, RunningSystem } from "./systems/running-system.ts";
import { systems } from "./systems/systems.ts";

/** Beside an event stream or UDP, a trial's own connections are TCP. */
const DIALECTS = { tcp: lines, websocket, http, sse: lines, udp: lines };

/** How to run every scenario. */
export interface Plan extends RedisPlan, Pick<TrialOptions, "lineLoad" | "fanLoad"> {
  rounds: number;
  seconds?: number;
  /** Seconds of load that each system gets before its first round, in which V8 compiles its hot code. */
  warmUp: number;
  baselines: Baseline[];
}

/** What one system did in a scenario: a sample a round, or the failure that ended its trials. */
export interface ContenderRecord extends Contender {
  samples: Sample[];
  failure?: string;
}

/** A scenario, and what each of its systems has done in it so far. */
export interface ScenarioRecord<S = Scenario> {
  scenario: S;
  records: ContenderRecord[];
}

/** Runs one contender's trials. Its processes stay up from one to the next, idle while the others run. */
class TrialRunner {
  #running: RunningSystem | undefined;

  /** Gives no sample if the trial fails, which it notes in the record. */
  async run(scenario: Scenario, record: ContenderRecord, plan: Plan): Promise<Sample | undefined> {
    try {
      const sample = await this.#measure(scenario, record, plan);
      await (scenario.memory ? this.stop() : this.#running?.untilQuiet());
      return sample;
    } catch (error) {
      const cause = error instanceof Error ? error.message : String(error);
      record.failure = [cause, ...(this.#running?.recentErrors ?? [])].join("\n");
      await this.stop();
    }
  }

  async stop(): Promise<void> {
    await this.#running?.stop();
    this.#running = undefined;
  }

  async #measure(scenario: Scenario, contender: Contender, plan: Plan): Promise<Sample> {
    const { seconds = scenario.seconds, lineLoad, fanLoad } = plan;
    const system = systems[contender.system];
    const root = plan.baselines.find(({ name }) => name === contender.baseline)?.root;
    const isStarted = this.#running !== undefined;
    this.#running ??= new RunningSystem(specOf(scenario), scenario.tls ?? false, plan);
    this.#running.roundTripMs = scenario.roundTripMs;
    if (!isStarted) await system.start(this.#running, root);
    const { ports, otherPorts, processes, spec, redisUrl } = this.#running;
    return new Trial({
      ports,
      otherPorts,
      processes,
      redisUrl,
      root,
      dialect: system.dialect ?? scenario.dialect ?? DIALECTS[spec.transport],
      ca: spec.tls && readFileSync(spec.tls.cert),
      warmUpSeconds: seconds / 4,
      seconds,
      lineLoad,
      fanLoad,
    }).run(scenario.load);
  }
}

/** Empty records for these scenarios, in groups that the same processes can serve. */
export function groupRecords(scenarios: Scenario[], { baselines }: Plan): ScenarioRecord[][] {
  const all = scenarios.map((scenario) => ({
    scenario,
    records: contenders(scenario.systems, baselines).map((contender) => ({ ...contender, samples: [] })),
  }));
  const needs = ({ scenario }: ScenarioRecord) =>
    JSON.stringify([
      specOf(scenario),
      scenario.tls,
      scenario.memory,
      scenario.apart && scenario.name,
      scenario.roundTripMs === undefined,
    ]);
  return [...Map.groupBy(all, needs).values()];
}

/**
 * Fills a group's records. A round gives each system a trial of each scenario, so that all meet the same noise. Round 0
 * is the warm-up, whose samples are dropped.
 */
export async function runRounds(
  group: ScenarioRecord[],
  plan: Plan,
  onTrial: (scenario: Scenario, record: ContenderRecord, round: number) => void,
): Promise<void> {
  const trials = group.flatMap(({ scenario, records }) => records.map((record) => ({ scenario, record })));
  const turns = [...Map.groupBy(trials, ({ record }) => labelOf(record)).values()]
    .flatMap((own) => {
      const shared = { runner: new TrialRunner(), warmUpPlan: { ...plan, seconds: plan.warmUp / own.length } };
      return own.map((trial) => ({ ...trial, ...shared, place: trials.indexOf(trial) }));
    })
    .toSorted((a, b) => a.place - b.place);
  for (let round = 0; round <= plan.rounds; round++) {
    for (const { scenario, record, runner, warmUpPlan } of turns) {
      if (record.failure || (round === 0 && scenario.memory)) continue;
      const sample = await runner.run(scenario, record, round === 0 ? warmUpPlan : plan);
      if (sample && round > 0) record.samples.push(sample);
      onTrial(scenario, record, round);
    }
  }
  for (const { runner } of turns) await runner.stop();
}
