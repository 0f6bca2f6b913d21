import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../harness/until.ts";
import { AbuserGroup } from "../overload/abuser-group.ts";
import { frame } from "../overload/frames.ts";

/** Some seconds of work for all the workers together, so that served in turn, a ping would wait behind hundreds of frames. */
const BACKLOG = { count: 120, sends: frame("spin", 4), times: 40 };
/** Their callbacks await, or wait for a retry. */
const WAITERS = { count: 3, sends: frame("fetchSlowly", 1) + frame("query") };
const PINGS = 12;
/** Each worker may finish what it has begun, and at one take in four it tries the backlogs first. */
const MOST_OVERTAKING = 100;

/**
 * With no fault under way, counts the frames of a backlog that are begun while a quiet client's ping waits. The count
 * does not depend on how fast anything is, only on the order in which the deployment serves.
 */
export async function checkOrderOfService({ deployment, slots, abuseFlag, checker }, history) {
  const gateway = slots.gateway[0].process;
  const groups = [BACKLOG, WAITERS].map((clients) => new AbuserGroup(gateway.port("abused"), clients));
  const quiet = await Promise.all(["abused", "other"].map((protocol) => deployment.connect(protocol, gateway)));
  await Promise.all(groups.map(({ connected }) => connected));
  let begun = 0;
  history.onCallback = (_protocol, _callback, message) => message?.[0] === "spin" && begun++;
  abuseFlag.raise();
  for (const group of groups) group.start();
  await until("the backlog to be queued", () => begun > 2 * BACKLOG.count);

  for (let ping = 0; ping < PINGS; ping++) {
    const before = begun;
    await quiet[ping % 2].ask(frame("ping").trim());
    checker.totals.mostOvertaking = Math.max(checker.totals.mostOvertaking ?? 0, begun - before);
    if (begun - before > MOST_OVERTAKING)
      checker.breach("fair", `a quiet client's ping waited behind ${begun - before} frames of a backlog`);
    await sleep(10);
  }
  const backlogLeft = BACKLOG.count * BACKLOG.times - begun;
  if (backlogLeft <= 0) checker.breach("fair", "the backlog was worked off before the quiet clients were answered");
  if (groups[1].tally.replies >= 2 * WAITERS.count)
    checker.breach("waiting", "a callback that must wait for a retry did not");

  history.onCallback = undefined;
  abuseFlag.lower();
  await until("the backlog to be answered", () => groups[0].tally.fewestReplies === BACKLOG.times);
  for (const group of groups) group.leave();
  for (const client of quiet) client.destroy();
}
