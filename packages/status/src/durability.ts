import type { Finding } from "./finding.ts";

/** What keeps Redis from losing the writes that it has acknowledged. */
export interface Durability {}

export function* durabilityFindings(_durability: Durability | undefined): Iterable<Finding> {}
