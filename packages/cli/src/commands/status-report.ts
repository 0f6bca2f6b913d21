import { styleText } from "node:util";
import {
  conditionOf,
  duration,
  type Finding,
  type Member,
  memoryUse,
  retryingIn,
  type Status,
  takersOf,
} from "@halfsync/status";
import { type Cell, printable, table } from "./table.ts";

const MOST_NAMES = 5;

/** The status for people. The diagnosis comes last, where a terminal leaves it in sight. */
export function statusReport(status: Status, findings: Finding[]): string {
  const memory = status.redis ? memoryUse(status.redis) : "none";
  const store = `Parked frames: ${status.parked.toLocaleString("en")}\nRedis memory:  ${memory}`;
  const verdict = findings.length === 0 ? styleText("green", "All is well.") : findings.map(advise).join("\n");
  const processes = status.writeRefusal
    ? ["Processes: unknown, since none can report."]
    : [gateways(status), runners(status)];
  return [...processes, queues(status), actors(status), store, verdict].filter(Boolean).join("\n\n");
}

const age = (ms: number) => (ms === 0 ? "-" : duration(ms));

function members(status: Status, except: Member["role"][], headings: string[], cells: (member: Member) => Cell[]) {
  const ifAnyAppVersion = (cell: string) => (status.members.some(({ appVersion }) => appVersion) ? [cell] : []);
  const rows = status.members
    .filter((member) => !except.includes(member.role))
    .map((member) => {
      const { role, host, pid, version, appVersion = "-", uptimeMs } = member;
      const identity = [role, host, String(pid), version, ...ifAnyAppVersion(appVersion)];
      return [...identity, duration(uptimeMs), conditionOf(member, status).text, ...cells(member)];
    });
  const shared = ["ROLE", "HOST", "PID", "VERSION", ...ifAnyAppVersion("APP"), "UP", "STATE"];
  return rows.length === 0 ? "" : table([...shared, ...headings], rows);
}

function gateways(status: Status): string {
  return members(
    status,
    ["worker", "completer", "lf"],
    ["ID", "CONNECTIONS", "PAUSED", "FRAMES/S", "OLDEST FRAME"],
    (member) => [
      member.gatewayId ?? "-",
      member.connections,
      member.paused,
      member.perSecond.received,
      age(member.oldestFrameMs),
    ],
  );
}

function runners(status: Status): string {
  return members(status, ["gateway"], ["RUNS", "RETRYING", "FRAMES/S", "COMPLETIONS/S"], (member) => [
    member.runs,
    retryingIn(member),
    member.perSecond.handled,
    member.perSecond.completions,
  ]);
}

function queues(status: Status): string {
  const rows = status.queues.map(({ name, waiting, active, delayed, oldestWaitingMs, oldestActiveMs }) => {
    const takers = status.writeRefusal ? "?" : takersOf(status, name).length;
    return [name, takers, waiting, age(oldestWaitingMs), active, age(oldestActiveMs), delayed];
  });
  return table(["QUEUE", "SERVED BY", "WAITING", "OLDEST", "ACTIVE", "OLDEST", "DELAYED"], rows);
}

function actors(status: Status): string {
  const rows = status.actors.map(({ protocol, stored, scheduled, overdueMs, deliveries, retrying, handingOver }) => {
    return [protocol, stored, scheduled, age(overdueMs), deliveries, retrying.count, handingOver.count];
  });
  const headings = ["ACTORS OF", "STORED", "SCHEDULED", "OVERDUE", "DELIVERIES", "RETRYING", "HAND-OVERS"];
  return rows.length === 0 ? "" : table(headings, rows);
}

function nameActors({ names, waitsFor = [] }: NonNullable<Finding["actors"]>): string {
  const listed = (items: string[]) =>
    items.slice(0, MOST_NAMES).join(", ") + (items.length > MOST_NAMES ? ` and ${items.length - MOST_NAMES} more` : "");
  const awaited = waitsFor.length > 0 ? `, which waits for the close of ${listed(waitsFor)}` : "";
  return `${names.length === 1 ? "Actor" : "Actors"}: ${listed(names.map((name) => JSON.stringify(name)))}${awaited}.`;
}

function advise({ severity, problem, advice, actors }: Finding): string {
  const label = severity === "critical" ? styleText("red", "CRITICAL") : styleText("yellow", "WARNING ");
  const lines = [problem, ...(actors ? [nameActors(actors)] : []), advice];
  return `${label}  ${lines.map(printable).join("\n          ")}`;
}
