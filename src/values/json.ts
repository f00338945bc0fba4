/** A value as JSON for people and other programs. docs/workflows.md says how each kind is written. */
export function toJson(value: unknown, indent?: number): string {
  return JSON.stringify(value ?? null, replace, indent);
}

function replace(this: Record<string, unknown>, key: string, converted: unknown): unknown {
  // `converted` has been through toJSON, which hides a Buffer.
  const value = this[key];
  if (typeof value === "bigint") return String(value);
  if (typeof value !== "object") return converted;
  if (Buffer.isBuffer(value)) return value.toString("base64");
  if (value instanceof ArrayBuffer) return Buffer.from(value).toString("base64");
  if (value instanceof Map || value instanceof Set || ArrayBuffer.isView(value))
    return [...(value as Iterable<unknown>)];
  return converted;
}
