import type { Finding } from "@halfsync/status";
import { printable } from "../commands/table.ts";

const FAILING = ["bad-worker", "retrying", "actors-retrying", "logins-failing", "input-dropped"];

/** A warning for a release that loads but whose callbacks fail. Other findings may be about the processes just replaced. */
export function failingCallbacks(findings: Finding[], services: string[]): string[] {
  const problems = findings
    .filter(({ code }) => FAILING.includes(code))
    .map(({ problem }) => `WARNING  ${printable(problem)}`);
  if (problems.length === 0) return [];
  const advice = `Read "docker compose logs ${services.join(" ")}". If this release is the cause, restore the last one and deploy again.`;
  return [...problems, advice];
}
