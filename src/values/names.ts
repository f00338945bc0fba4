// Checks the names and ids that users give, suggests a known name for a misspelled one, and computes the hashes from
// which Flyball makes its own ids. The workflow builder, the client and the store call it.
import { hash, randomUUID } from "node:crypto";
import { limits } from "./limits.ts";
import { badValue } from "./units.ts";

export function digest(...parts: unknown[]): string {
  return hash("sha256", JSON.stringify(parts)).slice(0, 32);
}

/** A digest of 52 bits (13 hex digits), which fits a database integer and a JavaScript number. */
export function digestNumber(...parts: unknown[]): number {
  return parseInt(digest(...parts).slice(0, 13), 16);
}

/**
 * Returns 62 random bits as text. The salt makes the idempotency keys of a run or a stream differ from those of any
 * other with the same id. `randomUUID` is used because it caches random bytes, and so is very quick.
 */
export function newSalt(): string {
  return randomUUID().slice(-17);
}

/**
 * A fast 32-bit hash of text (FNV-1a with a final mix). It assigns runs to shards (the sets of runs that navigators
 * divide among themselves), so it must never change.
 */
export function hash32(text: string): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < text.length; index++) hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  return (hash ^ (hash >>> 13)) >>> 0;
}

/**
 * Refuses control characters, which would garble a terminal, and half a surrogate pair, which no database can store.
 * `what` names the value in the error.
 */
function checkText(value: unknown, what: string, charsMax: number): string {
  if (typeof value === "string" && value.trim() && value.length <= charsMax && !/[\p{Cc}\p{Cs}~]/u.test(value))
    return value;
  throw badValue(what, `text of 1 to ${charsMax} characters with no control character and no "~"`, value);
}

export function checkName(value: unknown, what: string): string {
  return checkText(value, what, limits.nameChars);
}

/** Ids must not hold "~", because Flyball uses it in the ids of child runs. */
export function checkId(value: unknown): string {
  return checkText(value, "an id", limits.idChars);
}

/** For a message's key, a tenant or a tag. A number means its text. Unlike an id, a key may hold "~", so that the id of a child run can be a key. */
export function checkKey(value: unknown, what: string): string {
  const key = Number.isFinite(value) ? String(value) : value;
  if (typeof key === "string" && key && key.length <= limits.idChars && !/[\p{Cc}\p{Cs}]/u.test(key)) return key;
  const accepted = `a number, or text of 1 to ${limits.idChars} characters with no control character`;
  throw badValue(what, accepted, value);
}

/** The Levenshtein distance: how many characters must be inserted, deleted or replaced to turn `a` into `b`. */
function editDistance(a: string, b: string): number {
  let row = Array.from({ length: b.length + 1 }, (_, index) => index);
  for (let i = 0; i < a.length; i++) {
    const next = [i + 1];
    for (let j = 0; j < b.length; j++)
      next.push(Math.min(next[j]! + 1, row[j + 1]! + 1, row[j]! + Number(a[i] !== b[j])));
    row = next;
  }
  return row[b.length]!;
}

/**
 * Returns the end of a message about an unknown name: the most similar known name, or else a list of the known names.
 */
export function suggestName(name: string, known: readonly string[]): string {
  const typed = name.slice(0, limits.nameChars).toLowerCase();
  // A similar name is at most three edits away, or fewer if the typed name is very short.
  const [nearest] = known
    .map((other) => ({ other, edits: editDistance(typed, other.toLowerCase()) }))
    .filter(({ edits }) => edits <= Math.max(1, Math.min(3, typed.length / 2 + 1)))
    .sort((a, b) => a.edits - b.edits);
  if (nearest) return `did you mean "${nearest.other}"?`;
  return known.length > 0 ? `there are: ${known.slice(0, 20).join(", ")}` : "there are none";
}
