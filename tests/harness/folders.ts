import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

/** The root of the repository. */
export const ROOT = join(import.meta.dirname, "../..");

/** A new folder outside the repository that holds `files`, and is removed after the test or suite. */
export function scratchFolder(scope: { after(fn: () => void): void }, files: Record<string, string> = {}): string {
  const folder = mkdtempSync(join(tmpdir(), "halfsync-test-"));
  scope.after(() => rmSync(folder, { recursive: true }));
  for (const [name, contents] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), contents);
  }
  return folder;
}
