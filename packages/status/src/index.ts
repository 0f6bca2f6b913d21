export { mismatchesOf, tooOld } from "./comparisons.ts";
export * from "./diagnosis.ts";
export * from "./durability.ts";
export type { Finding } from "./finding.ts";
export { heavyLosses, LOSS_WINDOW_MS } from "./losses.ts";
export { isUnserved } from "./missing-roles.ts";
export * from "./status.ts";
export { conditionOf, counted, duration, memoryUse, nameOf, queueLabel } from "./wording.ts";
