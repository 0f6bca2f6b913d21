/**
 * What this release can do. It rises with a release that stores a new form, or gives gateways a new effect to perform.
 * Each job and each summary is stored with the level of the process that wrote it, as `features`. None means 0.
 */
export const LEVEL = 2;

/** The level of the release before this one, whose gateways a worker still serves. */
export const PREVIOUS_LEVEL = 1;
