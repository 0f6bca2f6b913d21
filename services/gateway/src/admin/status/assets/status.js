// Polls the gateway's view and puts it in place. Whatever comes from the gateway is set as text, never as markup.
const POLL_MS = 1000;
const TIMEOUT_MS = 3000;
const TREND_MS = 60_000;
/** Points that are further apart are not joined. A browser slows the timers of a hidden tab. */
const GAP_MS = 3000;

const WELL = { severity: "fine", problem: "All is well.", advice: "" };
const NO_GATEWAY = {
  severity: "critical",
  problem: "This gateway does not answer.",
  advice: 'Read its log, and start it if it has ended. "halfsync status" asks Redis about the other processes.',
};
const NO_PROCESS = {
  severity: "critical",
  problem: "This process does not answer.",
  advice: 'Read its log. If it has ended, so have its queues: run "halfsync start APP" again.',
};

const all = (selector) => document.querySelectorAll(selector);
const one = (selector) => document.querySelector(selector);
/** The last minute's looks. One that failed has no values. */
let trends = [];
let isInMemory = false;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/** What has not changed is left alone, down to each piece of text, so that it can be selected while its neighbours change. */
function fill(parent, children) {
  for (const [at, child] of children.entries()) {
    const old = parent.childNodes[at];
    if (!old) parent.append(child);
    else if (old.cloneNode().isEqualNode(child.cloneNode())) fill(old, [...child.childNodes]);
    else old.replaceWith(child);
  }
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}

function showFindings(findings) {
  const line = ({ severity, problem, advice, notes = [] }) =>
    element("p", severity, element("strong", "", problem), ...[advice, ...notes].map((text) => ` ${text}`));
  fill(one("#findings"), (findings.length > 0 ? findings : [WELL]).map(line));
  document.title = findings.length > 0 ? `${findings[0].problem} · halfsync` : "halfsync";
}

/** The stretches of time for which there are values. */
function stretchesOf(points) {
  const stretches = [];
  for (const [index, point] of points.entries()) {
    const before = points[index - 1];
    if (!point.values) continue;
    if (before?.values && point.at - before.at <= GAP_MS) stretches.at(-1).push(point);
    else stretches.push([point]);
  }
  return stretches;
}

/** Each trend is drawn to the scale of its own peak. The present is at the right, and an outage leaves a gap. */
function showTrends(values) {
  const now = Date.now();
  trends = [...trends.filter(({ at }) => now - at <= TREND_MS), { at: now, values }];
  const x = ({ at }) => (60 * (at - now + TREND_MS)) / TREND_MS;
  for (const path of all("[data-trend]")) {
    const valueAt = (point) => point.values?.[path.dataset.trend] ?? 0;
    const peak = Math.max(...trends.map(valueAt), 1);
    const line = (point) => `L${x(point)} ${39 - (37 * valueAt(point)) / peak}`;
    const areas = stretchesOf(trends).map((points) => `M${x(points[0])} 42${points.map(line).join("")}V42`);
    path.setAttribute("d", areas.join(""));
  }
}

/** Each cell knows its column's heading, which a narrow screen shows beside it. */
function showTable(body, rows) {
  const headings = [...body.parentElement.querySelectorAll("th")].map((th) => th.textContent);
  const cell = (text, at) => {
    const made = element("td", "", text);
    if (headings[at]) made.dataset.heading = headings[at];
    return made;
  };
  fill(
    body,
    rows.map(({ cells, tone }) => element("tr", tone, ...cells.map(cell))),
  );
}

function show(view) {
  isInMemory = view.isInMemory;
  one("main").classList.remove("unknown");
  showFindings(view.findings);
  for (const node of all("[data-text]")) fill(node, [new Text(view.texts[node.dataset.text])]);
  for (const path of all("[data-flow]")) path.classList.toggle("moving", view.flows[path.dataset.flow] > 0);
  for (const stage of all(".stage")) {
    stage.dataset.severity = view.findings.find((finding) => finding.stage === stage.id)?.severity ?? "";
  }
  one("#memory").setAttribute("stroke-dasharray", `${view.memoryShare} 1`);
  for (const body of all("tbody")) showTable(body, view[body.id]);
  one("#updated").textContent = `as of ${new Date().toLocaleTimeString()}`;
}

function showOutage({ finding, held, events }) {
  const figures = one("main.unknown") ? "The figures below are unknown." : "The figures below are the last known.";
  showFindings([{ ...finding, notes: held ? [held, figures] : [figures] }]);
  if (events) showTable(one("#events"), events);
}

/** Gives the view, or else the reason that there is none. */
async function look() {
  const noAnswer = { finding: isInMemory ? NO_PROCESS : NO_GATEWAY };
  try {
    const response = await fetch("status-view", { signal: AbortSignal.timeout(TIMEOUT_MS) });
    const body = await response.json();
    if (response.ok) return { view: body };
    // A proxy in front of a dead gateway may answer 503 too.
    return { outage: body.isBrokerUp === false ? body : noAnswer };
  } catch {
    return { outage: noAnswer };
  }
}

for (;;) {
  const { view, outage } = await look();
  one("main").classList.toggle("stale", !view);
  showTrends(view?.trends);
  if (view) show(view);
  else showOutage(outage);
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
}
