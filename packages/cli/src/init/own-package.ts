import { exec } from "node:child_process";
import { cp, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";

const shell = promisify(exec);

/** The parts of halfsync's `package.json` that a new project takes after. */
export interface Manifest {
  version: string;
  engines: Record<string, string>;
  devDependencies: Record<string, string>;
}

/** The halfsync package that is running, built. */
export interface OwnPackage {
  root: string;
  manifest: Manifest;
}

/** Finds the running package. A checkout runs from source, so there it is built first. */
export async function ownPackage(): Promise<OwnPackage> {
  const isCheckout = import.meta.filename.endsWith(".ts");
  const root = join(import.meta.dirname, isCheckout ? "../../../.." : "..");
  if (isCheckout) await shell("npm run build", { cwd: root });
  return { root, manifest: JSON.parse(await readFile(join(root, "package.json"), "utf8")) };
}

/** The package as a tarball. It is packed from a copy with no scripts, which npm would run and only a checkout can. */
export async function pack({ root, manifest }: OwnPackage): Promise<Buffer> {
  const copy = await mkdtemp(join(tmpdir(), "halfsync-"));
  try {
    for (const name of ["dist", "LICENSE"]) await cp(join(root, name), join(copy, name), { recursive: true });
    const bare = { ...manifest, scripts: undefined, workspaces: undefined };
    await writeFile(join(copy, "package.json"), JSON.stringify(bare, null, 2));
    await shell("npm pack", { cwd: copy });
    return await readFile(join(copy, `halfsync-${manifest.version}.tgz`));
  } finally {
    await rm(copy, { recursive: true });
  }
}
