import { join } from "node:path";
import { Deployment } from "../harness/deployment.ts";
import { ROOT } from "../harness/folders.ts";

export const example = (name) => join(ROOT, "examples", name);

export async function deploy(t, name, env) {
  const deployment = await Deployment.start(example(name), { mode: "lf", workers: 1, env: { PORT: "0", ...env } });
  t.after(() => deployment.stop());
  return deployment;
}
