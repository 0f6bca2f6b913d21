import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import os from "node:os";
import { basename } from "node:path";
import type { Plan } from "../rounds.ts";
import type { Scenario } from "../scenarios/scenario.ts";
import { redisSettings } from "../systems/running-system.ts";
import { systems } from "../systems/systems.ts";

const PROGRAMS = ["nats-server", "workerd"];
const LIBRARIES = ["bullmq", "ioredis", "ws", "@nats-io/transport-node", "@nats-io/jetstream", "socket.io"];

function programVersion(program: string): string {
  return /\d+[.-]\d+[.-]\d+/.exec(spawnSync(program, ["--version"], { encoding: "utf8" }).stdout)?.[0] ?? "not found";
}

function libraryVersion(name: string): string {
  const manifest = new URL(`../../node_modules/${name}/package.json`, import.meta.url);
  return `${name} ${JSON.parse(readFileSync(manifest, "utf8")).version}`;
}

/** What a reader needs to repeat the run. */
export function configurationOf(scenarios: Scenario[], plan: Plan): string[][] {
  const { rounds, seconds, warmUp, lineLoad, fanLoad } = plan;
  const durations = new Set(scenarios.map((scenario) => seconds ?? scenario.seconds));
  const used = new Set(scenarios.flatMap((scenario) => scenario.systems));
  const programs = [lineLoad, fanLoad].flatMap((program) => (program ? basename(program) : []));
  const memory = `${Math.round(os.totalmem() / 2 ** 30)} GiB`;
  const overrides = Object.keys(process.env).filter((name) => /^(HALFSYNC_|NODE_OPTIONS$)/.test(name));
  return [
    [
      "Machine",
      `${os.availableParallelism()} cores of ${os.cpus()[0]?.model}, ${memory}, ${os.type()} ${os.machine()}`,
    ],
    [
      "Programs",
      [`Node ${process.versions.node}`, ...PROGRAMS.map((name) => `${name} ${programVersion(name)}`)].join(", "),
    ],
    [
      "Redis",
      `${programVersion("redis-server")}, \`${redisSettings(plan)}\`${plan.replica ? ", with a replica on loopback" : ""}`,
    ],
    ["Libraries", LIBRARIES.map(libraryVersion).join(", ")],
    ["Settings", overrides.length ? `the defaults, but for ${overrides.join(", ")}` : "the defaults"],
    ["Client", `${[...programs, "built in"].join(", else ")}; on the same cores, over loopback; checks every reply`],
    [
      "Rounds",
      `${rounds}, interleaved, after ${warmUp} s of load on each system; a trial measures ${[...durations].join(" or ")} s`,
    ],
    [
      "Figures",
      "medians of the rounds; the spread is their range over their median; a ratio is the median of the rounds' ratios",
    ],
    ...[...used].map((name) => [systems[name].label, systems[name].layout]),
  ];
}
