const MOST_BREACHES = 3;

/** One line for a seed that passed. For one that failed, also the few events that concern it, and what was broken. */
export function reportOf(plan, { breaches, history, faults, seconds, digest }, showsAllEvents) {
  const what = `${plan.mode}, ${plan.workloads.join(" and ")}, ${faults} faults in ${seconds.toFixed(0)} s`;
  const verdict = breaches.length > 0 ? "FAILED" : "passed";
  const events = showsAllEvents ? history.lines() : breaches.length > 0 ? history.concerning(breaches[0]) : [];
  const details = [...events, ...breaches.slice(0, MOST_BREACHES)].map((line) => `\n  ${line}`);
  return `seed ${plan.seed} ${verdict}: ${what}, digest ${digest.slice(0, 16)}${details.join("")}`;
}
