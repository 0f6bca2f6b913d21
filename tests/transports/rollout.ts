import { freePort } from "../harness/child.ts";
import { Deployment } from "../harness/deployment.ts";
import { startRedis } from "../harness/redis.ts";
import { Halfsync } from "../harness/role.ts";
import { untilStatus } from "../harness/status.ts";

const ROLLOUT_APP = new URL("rollout-app.ts", import.meta.url);
export const prefixed = (text) => String.fromCharCode(text.length) + text;

/** A deployment with no process yet, and the function that starts one for some protocols. */
export async function prepare(t, env = {}) {
  const redis = await startRedis();
  const port = await freePort();
  const deployment = new Deployment(ROLLOUT_APP, redis, { PORT: String(port), ...env });
  t.after(() => deployment.stop().then(() => redis.stop()));
  function spawn(role, ...protocols) {
    const args = [role, deployment.app, ...protocols.flatMap((name) => ["--protocol", name])];
    const process = Object.assign(new Halfsync(args, deployment.env), { role });
    deployment.processes.push(process);
    return process;
  }
  return { deployment, port, spawn, add: (...args) => spawn(...args).ready() };
}

export const memberOf = (deployment, { pid }, isWanted) =>
  untilStatus(deployment, `the summary of ${pid}`, ({ members }) =>
    members.find((member) => member.pid === pid && isWanted(member)),
  );
