/** One object of a value, and what it held: its keys if it is a plain object, and the items themselves, not copies. */
type Part =
  | { kind: "object"; object: Record<string, unknown>; keys: string[]; items: unknown[] }
  | { kind: "array"; object: unknown[]; items: unknown[] }
  | { kind: "collection"; object: Map<unknown, unknown> | Set<unknown>; items: unknown[] }
  | { kind: "date"; object: Date; time: number }
  | { kind: "bytes"; object: Uint8Array; copy: Uint8Array };

/**
 * What each object of a value held at one moment. Comparing with that is many times cheaper than copying and serializing
 * the value to learn that nothing has changed. An object that is replaced by an equal one counts as a change.
 */
export class Imprint {
  /** Roughly how much memory it takes together with its value, besides text and bytes. */
  readonly size: number;
  readonly #parts: Part[];

  private constructor(parts: Part[], items: number) {
    this.#parts = parts;
    this.size = 256 * parts.length + 32 * items;
  }

  /** The value must be freshly decoded. Undefined if it holds one of the rarer kinds. */
  static of(value: unknown): Imprint | undefined {
    const parts: Part[] = [];
    let count = 0;
    const objects = new Set(isObject(value) ? [value] : []);
    for (const object of objects) {
      const part = partOf(object);
      if (!part) return undefined;
      parts.push(part);
      if (!("items" in part)) continue;
      count += part.items.length;
      for (const item of part.items) if (isObject(item)) objects.add(item);
    }
    return new Imprint(parts, count);
  }

  get holds(): boolean {
    return this.#parts.every(holds);
  }
}

const isObject = (value: unknown): value is object => typeof value === "object" && value !== null;

function partOf(object: object): Part | undefined {
  if (Array.isArray(object)) {
    const items = Object.values(object);
    return items.length === object.length ? { kind: "array", object, items } : undefined;
  }
  if (Object.getPrototypeOf(object) === Object.prototype) {
    const fields = object as Record<string, unknown>;
    return { kind: "object", object: fields, keys: Object.keys(fields), items: Object.values(fields) };
  }
  if (object instanceof Map || object instanceof Set) return { kind: "collection", object, items: itemsOf(object) };
  if (object instanceof Date) return { kind: "date", object, time: object.getTime() };
  if (!ArrayBuffer.isView(object)) return undefined;
  const bytes = new Uint8Array(object.buffer, object.byteOffset, object.byteLength);
  return { kind: "bytes", object: bytes, copy: bytes.slice() };
}

function itemsOf(collection: Map<unknown, unknown> | Set<unknown>): unknown[] {
  return collection instanceof Map ? [...collection.keys(), ...collection.values()] : [...collection];
}

function holds(part: Part): boolean {
  // A later callback must not find frozen what a fresh copy would let it change.
  if (!Object.isExtensible(part.object)) return false;
  switch (part.kind) {
    case "object":
      return objectHolds(part.object, part.keys, part.items);
    case "array":
      return part.object.length === part.items.length && areSame(Object.values(part.object), part.items);
    case "collection":
      return areSame(itemsOf(part.object), part.items);
    case "date":
      return Object.is(part.object.getTime(), part.time);
    case "bytes":
      return part.object.length === part.copy.length && Buffer.compare(part.object, part.copy) === 0;
  }
}

function objectHolds(object: Record<string, unknown>, keys: string[], items: unknown[]): boolean {
  let count = 0;
  for (const key in object) if (key !== keys[count] || !Object.is(object[key], items[count++])) return false;
  return (
    count === keys.length &&
    Object.getPrototypeOf(object) === Object.prototype &&
    Object.getOwnPropertySymbols(object).length === 0
  );
}

function areSame(a: unknown[], b: unknown[]): boolean {
  if (a.length !== b.length) return false;
  for (let index = 0; index < a.length; index++) if (!Object.is(a[index], b[index])) return false;
  return true;
}
