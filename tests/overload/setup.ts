import { ownRedis } from "../faults/setup.ts";
import { Deployment } from "../harness/deployment.ts";
import { scratchFolder } from "../harness/folders.ts";
import { until } from "../harness/until.ts";
import { Abusers } from "./abusers.ts";
import { scaled } from "./abuses.ts";
import { AbuseFlag } from "./flag.ts";
import { QuietClient } from "./quiet-client.ts";

const APP = new URL("./app.ts", import.meta.url);

/** Each mode's roles that run callbacks. The first runs those of connections. */
const CALLBACK_ROLES = { hsha: ["worker", "completer"], lf: ["lf", "lf"] };

/** Starts all that an abuse needs: Redis, the processes, the quiet clients and the abusers. They end with `scope`. */
export async function setUpTrial(scope, abuse, { mode, maxmemory, budget, scale }) {
  const flag = new AbuseFlag(scratchFolder(scope));
  const redis = await ownRedis(scope, ["--maxmemory", maxmemory]);
  const env = { ...flag.env, HALFSYNC_MAX_BUFFERED_BYTES: `${budget}`, ...abuse.env?.(scale) };
  const deployment = new Deployment(APP, redis, env);
  scope.after(() => deployment.stop());

  const roles = CALLBACK_ROLES[mode];
  const [gateway, secondGateway] = await Promise.all([
    deployment.add("gateway"),
    abuse.secondGateway && deployment.add("gateway"),
    ...roles.map((role) => deployment.add(role, abuse.workerEnv)),
  ]);

  const protocol = abuse.protocol ?? "abused";
  const quiet = {
    ...(!abuse.isUnserved && { same: await QuietClient.connect(deployment, protocol) }),
    other: await QuietClient.connect(deployment, "other"),
  };
  const target = abuse.secondGateway === "abused" ? secondGateway : gateway;
  const abusers = new Abusers(target.port(protocol), scaled(abuse.clients, scale));
  scope.after(() => abusers.leave());
  await until("the abusers to connect", () => abusers.tally, 60_000);
  return { mode, workerRole: roles[0], flag, deployment, gateway, secondGateway, protocol, quiet, abusers };
}
