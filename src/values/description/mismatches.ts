// Checks a value against the description of a schema (its JSON Schema), for clients that lack the workflow's code. It
// reports only what the schema's own validation ("the code") is certain to refuse, and ignores the keywords that it
// does not know. An ordinary JSON Schema validator is not used, because it takes only JSON, has no regex flags or
// `trim`, and is stricter than the schema libraries.
import { excerpt } from "../errors.ts";
import { describeIssue, type Issue } from "../schema.ts";
import { plural } from "../units.ts";
import { elementOf, fieldOf, needsValue, requiredFields, resolveRef, type JsonSchema } from "./json-schema.ts";
import { textMismatch } from "./text.ts";

/** The search stops at this many issues, so that a long list of bad elements cannot fill the memory. */
const issuesMax = 100;

interface ValueLocation {
  /** The whole description, against which `$ref` is resolved. */
  root: JsonSchema;
  path: readonly (string | number)[];
  /** Within an intersection (`allOf`), a field that one side does not know may belong to the other. */
  inIntersection?: boolean;
}

type Fields = Record<string, unknown>;

export function findMismatches(root: JsonSchema, value: unknown): Issue[] {
  if (value === undefined) return needsValue(root) ? [{ path: [], message: "a value is required" }] : [];
  return mismatches(root, value, { root, path: [] });
}

function mismatches(given: JsonSchema | undefined, value: unknown, location: ValueLocation): Issue[] {
  // A description does not say whether undefined is allowed.
  if (!given || value === undefined) return [];
  const { root, path } = location;
  const schema = resolveRef(given, root);
  const message = typeMismatch(schema, value) ?? boundMismatch(schema, value, root);
  if (message) return [{ path, message }];
  // `oneOf` is read as `anyOf`, since alternatives that overlap here may not overlap in the code.
  const union = schema.anyOf ?? schema.oneOf;
  return [
    ...(union ? unionMismatches(union, value, location) : []),
    ...(schema.allOf ?? []).flatMap((side) => mismatches(side, value, { ...location, inIntersection: true })),
    ...(Array.isArray(value) ? elementMismatches(schema, value, location) : []),
    ...(typeOf(value) === "object" ? fieldMismatches(schema, value as Fields, location) : []),
  ];
}

function typeOf(value: unknown): string {
  return value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
}

/** Checks the value's type, and its `enum` or `const` if the schema has one. */
function typeMismatch(schema: JsonSchema, given: unknown): string | undefined {
  const listed = schema.enum ?? ("const" in schema ? [schema.const] : undefined);
  // Zod describes a literal BigInt as a number.
  const value = listed && typeof given === "bigint" ? Number(given) : given;
  const type = typeOf(value);
  if (listed && !listed.some((other) => other === value || (typeOf(other) === type && other instanceof Object)))
    return `expected ${excerpt(listed.map((other) => JSON.stringify(other)).join(" or "), 200)}`;
  const types = [schema.type ?? type].flat();
  if (types.includes(type) || (types.includes("integer") && Number.isInteger(value))) return undefined;
  return `expected ${types.join(" or ")}, got ${type === "number" && types.includes("integer") ? String(value) : type}`;
}

function boundMismatch(schema: JsonSchema, value: unknown, root: JsonSchema): string | undefined {
  // "x-library" is set if Flyball knows the schema's library. Only then can the patterns be trusted.
  if (typeof value === "string") return textMismatch(schema, value, root["x-library"] !== undefined);
  // A comparison with a bound that is absent is false.
  const bounds = schema as Record<string, number>;
  if (Array.isArray(value)) {
    if (value.length < bounds.minItems!) return `must have at least ${plural(bounds.minItems!, "element")}`;
    if (value.length > bounds.maxItems!) return `must have at most ${plural(bounds.maxItems!, "element")}`;
  }
  if (typeof value !== "number") return undefined;
  if (value < bounds.minimum!) return `must be at least ${bounds.minimum}`;
  if (value > bounds.maximum!) return `must be at most ${bounds.maximum}`;
  if (value <= bounds.exclusiveMinimum!) return `must be greater than ${bounds.exclusiveMinimum}`;
  if (value >= bounds.exclusiveMaximum!) return `must be less than ${bounds.exclusiveMaximum}`;
  // Only whole numbers are checked, because each library treats the rounding errors of fractions in its own way.
  if (Number.isInteger(bounds.multipleOf) && Number.isSafeInteger(value) && value % bounds.multipleOf! !== 0)
    return `must be a multiple of ${bounds.multipleOf}`;
  return undefined;
}

/** Alternatives that `tagMismatch` rules out are not searched, which keeps recursive unions fast. */
function unionMismatches(union: JsonSchema[], value: unknown, location: ValueLocation): Issue[] {
  const options = union.map((option) => resolveRef(option, location.root));
  const ruledOut = options.map((option) => tagMismatch(option, value, location.path));
  const failures: Issue[][] = [];
  for (const option of options.filter((_, index) => !ruledOut[index])) {
    const issues = mismatches(option, value, location);
    if (issues.length === 0) return [];
    failures.push(issues);
  }
  if (failures.length === 1) return failures[0]!;
  const firstIssues = failures.length > 0 ? failures.map(([first]) => first!) : (ruledOut as Issue[]);
  const reasons = firstIssues.map(({ path, message }) => describeIssue(path.slice(location.path.length), message));
  const shown = excerpt([...new Set(reasons)].join(", or "), 400);
  return [{ path: location.path, message: `fits none of its alternatives (${shown})` }];
}

/** Checks only the value's type and its tags. A tag is a field with one allowed value, as in a discriminated union. */
export function tagMismatch(option: JsonSchema, value: unknown, path: Issue["path"] = []): Issue | undefined {
  const message = typeMismatch(option, value);
  if (message) return { path, message };
  for (const [key, field] of Object.entries(typeOf(value) === "object" ? (option.properties ?? {}) : {})) {
    const tag = Object.hasOwn(value as object, key) ? (value as Fields)[key] : undefined;
    const wrong = tag !== undefined && typeof field === "object" && "const" in field && typeMismatch(field, tag);
    if (wrong) return { path: [...path, key], message: wrong };
  }
  return undefined;
}

function elementMismatches(schema: JsonSchema, list: unknown[], { root, path }: ValueLocation): Issue[] {
  const issues: Issue[] = [];
  for (let index = 0; index < list.length && issues.length < issuesMax; index++)
    issues.push(...mismatches(elementOf(schema, index), list[index], { root, path: [...path, index] }));
  return issues;
}

function fieldMismatches(schema: JsonSchema, object: Fields, { root, path, inIntersection }: ValueLocation): Issue[] {
  const isMissing = (key: string): boolean => !(key in object);
  // `requiredFields` leaves out the fields for which the code may supply a value itself.
  const missing = schema.required?.some(isMissing) ? requiredFields(schema, root).filter(isMissing) : [];
  const issues: Issue[] = missing.map((key) => ({ path: [...path, key], message: "is required" }));
  if (schema.patternProperties || !(schema.properties ?? schema.additionalProperties)) return issues;
  for (const key of Object.keys(object)) {
    if (issues.length >= issuesMax) break;
    const location = { root, path: [...path, key] };
    const field = fieldOf(schema, key);
    if (!field && !inIntersection && schema.additionalProperties === false)
      issues.push({ path: location.path, message: "is not a field of the schema" });
    const [badName] = inIntersection ? [] : mismatches(schema.propertyNames, key, location);
    if (badName) issues.push({ path: location.path, message: `is not an allowed key: ${badName.message}` });
    else issues.push(...mismatches(field, object[key], location));
  }
  return issues;
}
