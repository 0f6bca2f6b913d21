import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../harness/folders.ts";

/** The groups of each match in a file of the repository, less the padding that the formatter gives tables. */
export function matchesIn(path, pattern) {
  const text = readFileSync(join(ROOT, path), "utf8").replace(/ +\|/g, " |");
  return [...text.matchAll(pattern)].map(([, ...groups]) => groups);
}

/** The distinct names that a pattern finds in a file of the repository. */
export const namesIn = (path, pattern) => new Set(matchesIn(path, pattern).flat());
