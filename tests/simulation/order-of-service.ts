// Promises 8 and 9, with no fault under way. Both checks are of the order in which a deployment serves, and not of time.
import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../harness/until.ts";
import { AbuserGroup } from "../overload/abuser-group.ts";
import { frame } from "../overload/frames.ts";

/** Seconds of work for all the workers together. Served in turn, a ping would wait behind hundreds of these frames. */
const BACKLOG = { count: 120, sends: frame("spin", 4), times: 40 };
/** One kind of callback awaits something for half a second, and the other fails until the abuse is over. */
const WAITERS = [frame("fetchSlowly", 1), frame("query")].map((sends) => ({ count: 3, sends }));
const PINGS = 12;
/** Each worker may finish what it has begun, and at one take in four it tries the backlogs first. */
const MOST_OVERTAKING = 100;

export async function checkOrderOfService({ deployment, slots, abuseFlag, checker }, history) {
  const gateway = slots.gateway[0].process;
  const groups = [BACKLOG, ...WAITERS].map((clients) => new AbuserGroup(gateway.port("abused"), clients));
  const [backlog, ...waiters] = groups;
  const quiet = await Promise.all(["abused", "other"].map((protocol) => deployment.connect(protocol, gateway)));
  const ping = (number) => quiet[number % quiet.length].ask(frame("ping").trim());
  await Promise.all([...groups.map(({ connected }) => connected), ping(0), ping(1)]);
  abuseFlag.raise();

  for (const group of waiters) group.start();
  await ping(0);
  if (waiters.some(({ tally }) => tally.replies > 0)) {
    checker.breach("waiting", "a ping was held up by the waiting callbacks of the frames that came with it");
  }

  let begun = 0;
  history.onCallback = (message) => message?.[0] === "spin" && begun++;
  backlog.start();
  await until("the backlog to be queued", () => begun > 2 * BACKLOG.count);
  for (let number = 0; number < PINGS; number++) {
    const before = begun;
    await ping(number);
    if (begun - before > MOST_OVERTAKING) {
      checker.breach("fair", `a quiet client's ping waited behind ${begun - before} frames of a backlog`);
    }
    await sleep(10);
  }
  history.onCallback = undefined;

  abuseFlag.lower();
  await until("the backlog to be answered", () => backlog.tally.fewestReplies === BACKLOG.times);
  for (const group of groups) group.leave();
  for (const client of quiet) client.destroy();
}
