/**
 * An answer or a state, which keeps what `structuredClone` keeps, in a form that `JSON.stringify` does not empty or
 * refuse: bytes as `{ base64 }`, a Map as pairs, a Set as a list, and what else JSON lacks as text.
 */
export function jsonable(value: unknown, ancestors = new Set<unknown>()): unknown {
  if (typeof value === "bigint" || value instanceof RegExp || value instanceof Error) return String(value);
  if (typeof value === "number") return Number.isFinite(value) ? value : String(value);
  if (typeof value !== "object" || value === null || value instanceof Date) return value ?? null;
  if (value instanceof ArrayBuffer) return jsonable(new Uint8Array(value));
  if (ArrayBuffer.isView(value)) {
    return { base64: Buffer.from(value.buffer, value.byteOffset, value.byteLength).toString("base64") };
  }
  if (ancestors.has(value)) return "[Circular]";
  ancestors.add(value);
  const plain =
    Symbol.iterator in value
      ? Array.from(value as Iterable<unknown>, (item) => jsonable(item, ancestors))
      : Object.fromEntries(Object.entries(value).map(([key, item]) => [key, jsonable(item, ancestors)]));
  ancestors.delete(value);
  return plain;
}
