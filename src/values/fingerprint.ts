// A fingerprint is a salted SHA-256 hash of an input. It is stored when the input itself is not stored whole, so that
// Flyball can still tell whether a second start with the same id has the same input. The code that stores the inputs of
// runs and streams calls this. Fingerprints are part of the store's format.
import { createHash } from "node:crypto";
import { encode } from "./codec.ts";
import { isFile } from "./file.ts";
import { newSalt } from "./names.ts";

/** Returns "salt:hash". With the same salt, equal values get the same fingerprint, whatever the order of their keys. */
export function fingerprint(value: unknown, salt = newSalt()): string {
  const bytes = encode(canonical(value));
  const hash = createHash("sha256").update(salt).update(bytes);
  return `${salt}:${hash.digest().toString("base64url", 0, 16)}`;
}

export function hasFingerprint(value: unknown, stored: string): boolean {
  return fingerprint(value, stored.slice(0, stored.indexOf(":"))) === stored;
}

/** Puts keys, and the members of maps and sets, into one order. */
function canonical(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(canonical);
  if (value instanceof Map) return new Map(sortedMembers(value) as [unknown, unknown][]);
  if (value instanceof Set) return new Set(sortedMembers(value));
  if (value instanceof Date || value instanceof ArrayBuffer || ArrayBuffer.isView(value)) return value;
  if (isFile(value)) return value;
  const keys = Object.keys(value).sort();
  return Object.fromEntries(keys.map((key) => [key, canonical((value as Record<string, unknown>)[key])]));
}

function sortedMembers(collection: Iterable<unknown>): unknown[] {
  const members = Array.from(collection, canonical).map((member) => ({ member, bytes: encode(member) }));
  return members.sort((a, b) => a.bytes.compare(b.bytes)).map(({ member }) => member);
}
