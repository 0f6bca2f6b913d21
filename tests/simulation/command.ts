import { join } from "node:path";
import { Child } from "../harness/child.ts";

/** Runs `npm run simulate` to its end. It replaces Node's clock and sockets, so it needs a process of its own. */
export async function simulate(...flags) {
  const child = new Child(process.execPath, [join(import.meta.dirname, "main.ts"), ...flags]);
  return { status: await child.exited, output: child.output };
}
