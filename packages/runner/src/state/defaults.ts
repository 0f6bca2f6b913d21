/** A protocol, or its `actor`. */
export interface StateMaker {
  state?(): unknown;
}

const NO_KEYS: readonly string[] = [];
/** The top-level keys of what each `state()` makes, so that it is called again only when one of them is missing. */
const knownKeys = new WeakMap<StateMaker, readonly string[]>();

/** Kinds are told by shape, since a test runner may make objects in another realm. */
function isPlain(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  const prototype = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

export function initialState(maker: StateMaker): unknown {
  const state = maker.state?.();
  if (!knownKeys.has(maker)) knownKeys.set(maker, isPlain(state) ? Object.keys(state) : NO_KEYS);
  return state;
}

function defaultKeys(maker: StateMaker): readonly string[] {
  if (!knownKeys.has(maker)) initialState(maker);
  return knownKeys.get(maker) ?? NO_KEYS;
}

/** Gives a stored state the keys that `state()` has gained since, and leaves out those that the app has deleted. */
export function withDefaults(state: unknown, maker: StateMaker, deleted: readonly string[]): unknown {
  if (state === undefined) return deleted.length === 0 && defaultKeys(maker).length > 0 ? initialState(maker) : state;
  if (!isPlain(state)) return state;
  let defaults: Record<string, unknown> | undefined;
  for (const key of defaultKeys(maker)) {
    if (Object.hasOwn(state, key) || deleted.includes(key)) continue;
    defaults ??= Object(initialState(maker)) as Record<string, unknown>;
    if (Object.hasOwn(defaults, key)) state[key] = defaults[key];
  }
  return state;
}

/**
 * The default keys that a state now lacks. Those deleted `before` stay listed, since another release may be the one that
 * knows them. With no change, it returns the same list.
 */
export function deletedKeysOf(state: unknown, maker: StateMaker, before: readonly string[]): readonly string[] {
  const lacks = (key: string) => !(isPlain(state) && Object.hasOwn(state, key));
  const keys = defaultKeys(maker);
  if (before.every(lacks) && keys.every((key) => !lacks(key) || before.includes(key))) return before;
  return [...new Set([...before, ...keys])].filter(lacks);
}
