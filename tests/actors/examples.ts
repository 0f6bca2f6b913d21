import { join } from "node:path";
import * as halfsync from "@halfsync/api";
import { importModule } from "../../packages/cli/src/loader/import-module.ts";
import { Deployment } from "../harness/deployment.ts";
import { ROOT } from "../harness/folders.ts";

export const example = (name) => join(ROOT, "examples", name);
export const load = (name) => importModule(example(name));

export async function deploy(t, name, options, env) {
  const deployment = await Deployment.start(example(name), { mode: "lf", ...options, env: { PORT: "0", ...env } });
  const { REDIS_URL: redisUrl, HALFSYNC_PREFIX: prefix } = deployment.env;
  const outside = halfsync.connect((await load(name)).default, { redisUrl, prefix });
  t.after(() => outside.close().finally(() => deployment.stop()));
  return { deployment, outside };
}
